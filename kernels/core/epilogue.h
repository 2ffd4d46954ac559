// What is applied to the result of a matmul or a convolution while that is still in registers.
#ifndef ISOTRACE_KERNELS_CORE_EPILOGUE_H_
#define ISOTRACE_KERNELS_CORE_EPILOGUE_H_

#include <cstdint>
#include <limits>

namespace isotrace::kernels {

struct Activation {
  enum class Kind : uint8_t { kNone, kClamp, kGelu, kGeluTanh, kSilu, kHardSwish };

  static constexpr Activation Relu() { return {Kind::kClamp, 0}; }
  // oneDNN's clamps lose NaN, and relu is the only one that its other functions can stand in for.
  bool suits_onednn() const { return kind != Kind::kClamp || (low == 0 && high == Relu().high); }
  // Gelu and its kin cost too much code to repeat in each kernel, and get a pass of their own.
  bool is_smooth() const { return kind > Kind::kClamp; }

  Kind kind = Kind::kNone;
  // For kClamp, which keeps NaN. low <= high.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

// activation(product * scale + bias + residual), or with the residual added last. Its operands
// follow the product's own, in that order.
struct Epilogue {
  enum class Residual : uint8_t { kNone, kBeforeActivation, kAfterActivation };

  // Each has one dense element for each column or channel.
  bool scale = false;
  bool bias = false;
  Residual residual = Residual::kNone;  // It has the output's layout.
  Activation activation;

  bool has_residual() const { return residual != Residual::kNone; }
  int operands() const { return (scale ? 1 : 0) + (bias ? 1 : 0) + (has_residual() ? 1 : 0); }
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_CORE_EPILOGUE_H_
