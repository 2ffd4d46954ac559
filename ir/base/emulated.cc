#include "isotrace/ir/base/emulated.h"

#include <array>
#include <cmath>
#include <limits>

namespace isotrace {

const Float8Format& Float8Format::Of(DType dtype) {
  // In the order of the enum.
  static constexpr std::array<Float8Format, 5> kFormats = {{
      {3, 7, 126, 127, 126},
      {2, 15, 123, 127, 124},
      {3, 8, 127, 128, 128},
      {2, 16, 127, 128, 128},
      {0, 127, 254, 255, 255},
  }};
  return kFormats.at(static_cast<size_t>(dtype) - static_cast<size_t>(DType::kFloat8E4M3FN));
}

double Float8Format::ValueOf(uint8_t bits) const {
  using Limits = std::numeric_limits<double>;
  if (bits == nan) return Limits::quiet_NaN();
  if (is_scale()) return std::ldexp(1, bits - bias);
  const int code = bits & 127, exponent = code >> mantissa_bits, unit = 1 << mantissa_bits;
  double size = exponent == 0 ? std::ldexp(code, 1 - bias - mantissa_bits)
                              : std::ldexp(code % unit + unit, exponent - bias - mantissa_bits);
  if (code > greatest) size = code == overflow ? Limits::infinity() : Limits::quiet_NaN();
  return bits == code ? size : -size;
}

}  // namespace isotrace
