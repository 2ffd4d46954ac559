#include <algorithm>
#include <cstdint>
#include <utility>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/cursor.h"
#include "isotrace/kernels/reference/elements.h"
#include "isotrace/kernels/reference/families.h"

namespace isotrace::reference {
namespace {

// Fills the output from the places in the first input that `source` walks.
void Gather(const KernelCall& call, Cursor source) {
  const Buffer& out = call.outputs[0];
  for (int64_t i = 0, count = out.numel(); i < count; ++i) {
    CopyElement(call.inputs[0], source.Next(), out, i);
  }
}

void Scatter(const Buffer& part, Cursor target, const Buffer& out) {
  for (int64_t i = 0, count = part.numel(); i < count; ++i) {
    CopyElement(part, i, out, target.Next());
  }
}

void Reshape(const KernelCall& call) {
  std::copy_n(call.inputs[0].as<char>(), call.inputs[0].bytes(), call.outputs[0].as<char>());
}

void Permute(const KernelCall& call) {
  const Buffer& input = call.inputs[0];
  const Extents dense = DenseStrides(input.sizes);
  Extents strides;
  for (const int64_t dim : call.attr("dims").dims()) {
    strides.push_back(dense[WrapDim(dim, input.rank())]);
  }
  Gather(call, {call.outputs[0].sizes, std::move(strides)});
}

void Expand(const KernelCall& call) {
  const Buffer& out = call.outputs[0];
  Gather(call, {out.sizes, BroadcastStrides(call.inputs[0].sizes, out.rank())});
}

// Walks the places in the first input that the slice `part` has.
Cursor SliceCursor(const KernelCall& call, const Buffer& part) {
  const Buffer& whole = call.inputs[0];
  const int64_t dim = WrapDim(call.attr("dim").integer(), whole.rank());
  const int64_t step = call.attr("step").integer();
  const SliceBounds bounds(whole.sizes[dim], call.attr("start"), call.attr("end"), step);
  Extents strides = DenseStrides(whole.sizes);
  const int64_t start = bounds.start.value() * strides[dim];
  // A step beyond the end is never taken, and could overflow.
  strides[dim] *= std::min(step, whole.sizes[dim]);
  return {part.sizes, std::move(strides), start};
}

void Slice(const KernelCall& call) { Gather(call, SliceCursor(call, call.outputs[0])); }

void SliceScatter(const KernelCall& call) {
  Reshape(call);
  Scatter(call.inputs[1], SliceCursor(call, call.inputs[1]), call.outputs[0]);
}

void Cat(const KernelCall& call) {
  const Buffer& out = call.outputs[0];
  const int64_t dim = WrapDim(call.attr("dim").integer(), out.rank());
  const Extents strides = DenseStrides(out.sizes);
  int64_t start = 0;
  for (const Buffer& part : call.inputs) {
    Scatter(part, {part.sizes, strides, start}, out);
    start += part.sizes[dim] * strides[dim];
  }
}

void Flip(const KernelCall& call) {
  const Buffer& input = call.inputs[0];
  Extents strides = DenseStrides(input.sizes);
  int64_t start = 0;
  for (const int64_t dim : WrapDims(call.attr("dims").dims(), input.rank())) {
    start += (input.sizes[dim] - 1) * strides[dim];
    strides[dim] = -strides[dim];
  }
  Gather(call, {input.sizes, std::move(strides), start});
}

}  // namespace

Family MovementKernels() {
  return {
      {&prim::reshape, Reshape}, {&prim::bitcast, Reshape}, {&prim::permute, Permute},
      {&prim::expand, Expand},   {&prim::slice, Slice},     {&prim::slice_scatter, SliceScatter},
      {&prim::cat, Cat},         {&prim::flip, Flip},
  };
}

}  // namespace isotrace::reference
