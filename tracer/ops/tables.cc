#include "isotrace/tracer/ops/tables.h"

#include <utility>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

Tensor BlockDiag(std::vector<Tensor> blocks) {
  SymInt width, before;
  for (Tensor& x : blocks) {
    if (x.dim() > 2) Fail("it needs at most 2 dimensions");
    if (x.dim() < 2) x = reshape(x, {1, x.numel()});
    width += x.size(1);
  }
  for (Tensor& x : blocks) {
    const SymInt start = std::exchange(before, before + x.size(1));
    x = constant_pad_nd(x, {start, width - before});
  }
  return blocks.empty() ? zeros({1, 0}) : cat(blocks);
}

Tensor CartesianProd(const std::vector<Tensor>& vectors) {
  const std::vector<Tensor> grids = meshgrid(vectors);
  return grids.size() == 1 ? grids[0] : flatten(stack(grids, -1), 0, -2);
}

// Each step extends the rows so far by every later position.
Tensor Combinations(const Tensor& x, int64_t r, bool with_replacement) {
  if (x.dim() != 1 || r < 0) Fail("it needs a vector, and an r that is not negative");
  limits::kRank.Check(r);
  if (r == 0) return zeros({0}, x.dtype());
  const Tensor places = arange(x.size(0));
  Tensor rows = unsqueeze(places, 1);
  for (int64_t chosen = 1; chosen < r; ++chosen) {
    const Tensor found =
        nonzero(places >= narrow(rows, 1, chosen - 1, 1) + (with_replacement ? 0 : 1));
    rows = cat({index_select(rows, 0, select(found, 1, 0)), narrow(found, 1, 1, 1)}, 1);
  }
  return nn::Pick(x, 0, rows);
}

Tensor Vander(const Tensor& x, const SymInt& columns) {
  const Tensor column = unsqueeze(internal::AtLeastVector(x), -1);
  return cumprod(where(arange(columns) == 0, ones_like(column), column), -1);
}

Tensor Rot90(const Tensor& x, int64_t k, int64_t dim0, int64_t dim1) {
  if (WrapDim(dim0, x.dim()) == WrapDim(dim1, x.dim())) Fail("the two dimensions must differ");
  if (k % 2 == 0) return k % 4 == 0 ? x : flip(x, {dim0, dim1});
  return transpose(flip(x, (k & 3) == 1 ? dim1 : dim0), dim0, dim1);
}

Tensor PadSequence(std::vector<Tensor> sequences, const Scalar& value, bool left) {
  SymInt longest;
  for (const Tensor& x : sequences) longest = sym_max(longest, x.size(0));
  for (Tensor& x : sequences) {
    Shape amounts(2 * x.dim(), 0);
    amounts.end()[left ? -2 : -1] = longest - x.size(0);
    x = constant_pad_nd(x, amounts, value);
  }
  return stack(sequences);
}

ISOTRACE_EARLY const CompositeOp kBlockDiag("iso::block_diag(Tensor[] tensors)", BlockDiag);
ISOTRACE_EARLY const CompositeOp kCartesianProd("iso::cartesian_prod(Tensor[] tensors)",
                                                CartesianProd);
ISOTRACE_EARLY const CompositeOp
    kCombinations("iso::combinations(Tensor self, int r, bool with_replacement)", Combinations,
                  {.always_opens = true});
ISOTRACE_EARLY const CompositeOp kVander("iso::linalg_vander(Tensor x, SymInt N)", Vander);
ISOTRACE_EARLY const CompositeOp kRot90("iso::rot90(Tensor self, int k, int dim0, int dim1)",
                                        Rot90);
ISOTRACE_EARLY const CompositeOp
    kPadSequence("iso::pad_sequence(Tensor[] sequences, Scalar value, bool left)", PadSequence);

}  // namespace

Tensor block_diag(const std::vector<Tensor>& matrices) { return Apply(kBlockDiag, matrices); }
Tensor cartesian_prod(const std::vector<Tensor>& vectors) { return Apply(kCartesianProd, vectors); }
Tensor combinations(const Operand& x, int64_t r, bool with_replacement) {
  return Apply(kCombinations, x, r, with_replacement);
}
Tensor linalg_vander(const Operand& x, const SymInt& columns) { return Apply(kVander, x, columns); }
Tensor rot90(const Operand& x, int64_t k, int64_t dim0, int64_t dim1) {
  return Apply(kRot90, x, k, dim0, dim1);
}
Tensor pad_sequence(const std::vector<Tensor>& sequences, const Scalar& value, bool left) {
  return Apply(kPadSequence, sequences, value, left);
}

}  // namespace isotrace
