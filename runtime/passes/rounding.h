// Rounds rows of weights to integers with scales.

#ifndef ISOTRACE_RUNTIME_PASSES_ROUNDING_H_
#define ISOTRACE_RUNTIME_PASSES_ROUNDING_H_

#include <cstdint>
#include <optional>

#include "isotrace/tracer/tensor.h"

namespace isotrace::runtime {

// The operands of `dequantize` along the last dimension: i8, and bf16.
struct RoundedRows {
  Tensor values;
  Tensor scale;
};

// `group` divides the rows of the floating `matrix`, and with 4 `bits` is 32. Empty if a weight is
// not finite.
std::optional<RoundedRows> RoundRows(const Tensor& matrix, int64_t group, int bits);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_ROUNDING_H_
