// An epilogue with the addresses of its operands.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_FINISH_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_FINISH_H_

#include <cstdint>

#include "isotrace/kernels/core/epilogue.h"

namespace isotrace::kernels {

// activation(x * scale + bias + before) + after, where any of the four may be null.
struct Finish {
  // `operands` points at the first of the epilogue's.
  static Finish Of(const Epilogue& epilogue, void* const* operands) {
    const auto next_if = [&](bool present) {
      return present ? static_cast<const float*>(*operands++) : nullptr;
    };
    return {next_if(epilogue.scale), next_if(epilogue.bias),
            next_if(epilogue.residual == Epilogue::Residual::kBeforeActivation),
            next_if(epilogue.residual == Epilogue::Residual::kAfterActivation),
            epilogue.activation};
  }

  // For the part of the output that starts `offset` elements in, at that column or channel.
  Finish At(int64_t offset, int64_t column) const {
    const auto move = [](const float* data, int64_t by) { return data ? data + by : nullptr; };
    return {move(scale, column), move(bias, column), move(before, offset), move(after, offset),
            activation};
  }

  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* before = nullptr;
  const float* after = nullptr;
  Activation activation;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_FINISH_H_
