// Products and convolutions that round their activations as they run: to i8, or to bf16.
#ifndef ISOTRACE_KERNELS_SIMD_QUANT_NARROW_GEMM_H_
#define ISOTRACE_KERNELS_SIMD_QUANT_NARROW_GEMM_H_

#include <cstdint>
#include <optional>

#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/window.h"
#include "isotrace/kernels/simd/gemm/weight_format.h"

namespace isotrace::kernels {

// The operands are a, the packed weights, those of the epilogue, with a grid its scales and zero
// points, and the output. All but the weights are f32, and no size is 0.
struct NarrowMatmul {
  // Where the integers are given, each is a / scale + zero point, clamped to an i8.
  enum class Grids : uint8_t { kNone, kOne, kForEachRow };

  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t a_row = 0;  // The strides of dense rows.
  int64_t out_row = 0;
  const WeightFormat* format = nullptr;  // Of integers, or of bf16.
  // Activations that share a scale: a multiple of kGroupRows, and only that with 4 bits. The
  // weights' scales change only between blocks. For bf16 it is 0.
  int64_t block = 0;
  Grids grids = Grids::kNone;
  Epilogue epilogue = {};
  // With it, `a` is an image, and its patches are the rows. The channels are whole blocks, unless
  // there is one tap. It takes at most one grid.
  std::optional<Window> window = std::nullopt;
  bool use_vnni = true;  // For tests.
};

KernelPtr PrepareNarrowGemm(const NarrowMatmul& matmul, const Threads& threads);

// Whether the processor has instructions that make it faster than a product of f32. Otherwise
// they are emulated.
bool MultipliesIntegersFast();
bool MultipliesBf16();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_QUANT_NARROW_GEMM_H_
