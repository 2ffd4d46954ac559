// The dtypes that no kernel computes in, and that ops on the others stand in for.
#ifndef ISOTRACE_IR_BASE_EMULATED_H_
#define ISOTRACE_IR_BASE_EMULATED_H_

#include <cstdint>

#include "isotrace/ir/dtype.h"

namespace isotrace {

constexpr bool IsEmulated(DType dtype) { return dtype > DType::kFloat64; }
constexpr bool IsFloat8(DType dtype) { return IsEmulated(dtype) && IsFloating(dtype); }
constexpr bool IsInexact(DType dtype) { return IsFloating(dtype) || IsComplex(dtype); }

// A sign, an exponent and a mantissa in one byte. Codes are those of the magnitude.
struct Float8Format {
  static const Float8Format& Of(DType dtype);

  double ValueOf(uint8_t bits) const;

  int mantissa_bits;
  int bias;
  int greatest;  // The code of the greatest finite value.
  int nan;       // 128 where NaN takes the place of -0.
  int overflow;  // What a value beyond the greatest becomes: that, infinity or NaN.
  // Without a mantissa there is no sign and no zero either: only powers of two.
  bool is_scale() const { return mantissa_bits == 0; }
  bool has_infinity() const { return overflow != greatest && overflow != nan; }
};

}  // namespace isotrace

#endif  // ISOTRACE_IR_BASE_EMULATED_H_
