// Random epilogues with their operands, and what they give in double precision.
#ifndef ISOTRACE_TESTS_KERNELS_FAST_FINISHING_H_
#define ISOTRACE_TESTS_KERNELS_FAST_FINISHING_H_

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/tests/kernels/fast/harness.h"

namespace isotrace::kernels {

inline double Activate(const Activation& activation, double x) {
  switch (activation.kind) {
    case Activation::Kind::kGelu:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::Kind::kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::Kind::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::Kind::kHardSwish:
      return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    default:
      return std::clamp<double>(x, activation.low, activation.high);
  }
}

// For a dense output of `elements` with `channels` innermost.
struct Finishing {
  Finishing(int64_t elements, int64_t channels, std::mt19937& random)
      : epilogue{random() % 2 == 0,
                 random() % 2 == 0,
                 static_cast<Epilogue::Residual>(random() % 3),
                 {static_cast<Activation::Kind>(random() % 6)}},
        scale(RandomFloats(channels, random)),
        bias(RandomFloats(channels, random)),
        residual(RandomFloats(elements, random)) {
    if (epilogue.activation.kind != Activation::Kind::kClamp) return;
    epilogue.activation.low = 0;
    if (random() % 2 == 0) epilogue.activation.high = 1.5F;
  }

  double Exact(double x, size_t index) const {
    if (epilogue.scale) x *= scale[index % scale.size()];
    if (epilogue.bias) x += bias[index % bias.size()];
    if (epilogue.residual == Epilogue::Residual::kBeforeActivation) x += residual[index];
    x = Activate(epilogue.activation, x);
    return epilogue.residual == Epilogue::Residual::kAfterActivation ? x + residual[index] : x;
  }

  // Where the kernel allows it, the output is written over the residual.
  std::vector<float> Run(const Kernel& kernel, float* a, float* b) {
    std::vector<void*> operands = {a, b};
    if (epilogue.scale) operands.push_back(scale.data());
    if (epilogue.bias) operands.push_back(bias.data());
    const bool in_place = epilogue.has_residual() && kernel.MayOverwrite(operands.size(), 0);
    std::vector<float> out = in_place ? residual : std::vector<float>(residual.size(), 1e9);
    if (epilogue.has_residual()) operands.push_back(in_place ? out.data() : residual.data());
    operands.push_back(out.data());
    RunKernel(kernel, operands);
    return out;
  }

  Epilogue epilogue;
  std::vector<float> scale, bias, residual;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_TESTS_KERNELS_FAST_FINISHING_H_
