// The entry point of Vmap, which moves the user's axes to the front and back.
#include <optional>
#include <utility>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/origin.h"
#include "isotrace/tracer/transforms/batching.h"
#include "isotrace/tracer/transforms/flat.h"

namespace isotrace::transforms {
namespace {

using Axes = VmapOptions::Axes;

// An axis for each leaf of `spec`, from one in all or one for each of its children.
Axes AxesOfLeaves(const Axes& axes, const TreeSpec& spec, const char* what) {
  if (axes.size() == 1) return Axes(spec.LeafCount(), axes[0]);
  const size_t count = spec.is_leaf() ? 1 : spec.children.size();
  if (axes.size() != count) Fail("Vmap: ", axes.size(), " axes are given for ", count, " ", what);
  Axes leaves;
  for (size_t i = 0; i < count; ++i) {
    leaves.insert(leaves.end(), spec.children[i].LeafCount(), axes[i]);
  }
  return leaves;
}

void CheckAxis(int64_t axis, const Tensor& batch, const char* what) {
  if (axis < -batch.dim() || axis >= batch.dim()) {
    Fail("Vmap: the ", what, " ", batch.type(), " has no axis ", axis);
  }
}

// Gives the inputs with the batch first, and its size.
std::pair<Batches, SymInt> BatchInputs(const FlatTree& arguments, const Axes& in, Site site) {
  const SourceScope source(site);
  const Axes axes = AxesOfLeaves(in, arguments.spec, "arguments");
  Batches inputs = {ToTensors(arguments.leaves)};
  std::optional<SymInt> size;
  for (size_t i = 0; i < axes.size(); ++i) {
    Tensor& input = inputs.values[i];
    inputs.batched.push_back(axes[i] && input.type().is_tensor());
    if (!inputs.batched[i]) continue;
    CheckAxis(*axes[i], input, "argument");
    const SymInt own = input.size(*axes[i]);
    if (size && !Expect(*size == own)) {
      Fail("Vmap: the batch sizes differ: ", *size, ", and ", own, " along axis ", *axes[i], " of ",
           input.type());
    }
    if (!size) size = own;
    input = MoveDim(input, *axes[i], 0);
  }
  if (!size) Fail("Vmap: at least one tensor must have an axis to map over");
  return {std::move(inputs), *size};
}

}  // namespace

FlatTree Vmap(TreeFunction f, const FlatTree& arguments, const VmapOptions& options, Site site) {
  const auto [inputs, size] = BatchInputs(arguments, options.in, site);
  FlatTree result;
  const Batches outputs = MapBatch(OnTensors(f, result.spec), inputs, size, options.randomness);

  const SourceScope source(site);
  const Axes axes = AxesOfLeaves(options.out, result.spec, "results");
  result.leaves = ToLeaves(outputs.values);
  for (size_t i = 0; i < axes.size(); ++i) {
    Tensor& leaf = result.leaves[i];
    if (!axes[i] && outputs.batched[i]) {
      Fail("Vmap: the result ", leaf.type(), " depends on the example, so it cannot be kShared");
    }
    if (!axes[i] || !leaf.type().is_tensor()) continue;
    leaf = AsBatch(leaf, outputs.batched[i], size);
    CheckAxis(*axes[i], leaf, "batched result");
    leaf = MoveDim(leaf, 0, *axes[i]);
  }
  return result;
}

}  // namespace isotrace::transforms
