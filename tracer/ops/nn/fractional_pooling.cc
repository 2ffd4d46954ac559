#include <utility>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using internal::Splice;

// Where the windows of each channel start. The last one ends with the input.
Tensor Starts(const Tensor& sample, const SymInt& slack, const SymInt& count) {
  if (!Expect(count >= 1) || !Expect(slack >= count - 1))
    Fail("the windows do not fit in the input");
  const Tensor step =
      full({}, slack, sample.dtype()) / full({}, sym_max(count - 1, 1), sample.dtype());
  const Tensor first = unsqueeze(sample, -1), index = arange(count);
  const Tensor starts = to((index + first) * step, DType::kInt64) - to(first * step, DType::kInt64);
  return where(index == count - 1, slack, starts);
}

Tensors FractionalMaxPool(const Tensor& x, const Dims& kernel, const Shape& output,
                          const Tensor& given) {
  const int64_t rank = std::ssize(output), outer = x.dim() - rank;
  if (rank != 2 && rank != 3) Fail("it needs 2 or 3 spatial dimensions");
  nn::ExpectImage(x, rank);
  ExpectFloating(given.type());
  const Dims taps = nn::PerDimension(kernel, rank, 1, "kernel_size");
  const Tensor samples = reshape(detach(given), Splice(x.shape(), outer, x.dim(), {rank}));
  // Of the first element of each window, and of its taps from there.
  Tensor corners = zeros(Splice(x.shape(), outer, x.dim(), {1}), DType::kInt64),
         offsets = zeros({1}, DType::kInt64);
  for (int64_t i = 0; i < rank; ++i) {
    const SymInt size = x.size(outer + i);
    const Tensor starts =
        Starts(select(samples, -1, rank == 2 ? 1 - i : i), size - taps[i], output[i]);
    corners = flatten(unsqueeze(corners, -1) * size + unsqueeze(starts, -2), -2);
    offsets = flatten(unsqueeze(offsets, -1) * size + arange(taps[i]));
  }
  const Tensor flat = flatten(x, outer), places = unsqueeze(corners, -1) + offsets;
  const Tensor windows = reshape(gather(detach(flat), -1, flatten(places, -2)), places.shape());
  const Tensor best = corners + nn::Pick(offsets, 0, argmax(windows, -1));
  const Shape shape = Splice(x.shape(), outer, x.dim(), output);
  return {reshape(gather(flat, -1, best), shape), reshape(best, shape)};
}

ISOTRACE_EARLY const CompositeOp kFractionalMaxPool(
    "iso::fractional_max_pool(Tensor self, int[] kernel_size, SymInt[] output_size, Tensor "
    "random_samples) -> Tensor[]",
    FractionalMaxPool);

}  // namespace

std::pair<Tensor, Tensor> fractional_max_pool(const Operand& x, const Dims& kernel_size,
                                              const Shape& output_size, const Operand& samples) {
  return internal::ToPair(ApplyAll(kFractionalMaxPool, x, kernel_size, output_size, samples));
}

}  // namespace isotrace
