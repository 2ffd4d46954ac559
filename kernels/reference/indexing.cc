#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/cursor.h"
#include "isotrace/kernels/reference/elements.h"
#include "isotrace/kernels/reference/families.h"

namespace isotrace::reference {
namespace {

// The offset in the first input of each element of `part`, which the second input picks from it.
// An index of rank 1 stands for itself repeated over the other dimensions.
std::vector<int64_t> PickedOffsets(const KernelCall& call, const Buffer& part) {
  const Buffer &whole = call.inputs[0], &index = call.inputs[1];
  const int64_t dim = WrapDim(call.attr("dim").integer(), whole.rank());
  const std::vector<int64_t> indices = LoadAll<int64_t>(index);
  for (const int64_t value : indices) {
    if (value < 0 || value >= whole.sizes[dim]) {
      Fail("index ", value, " is out of range for dimension ", dim, " of size ", whole.sizes[dim]);
    }
  }
  Extents index_sizes = index.sizes;
  if (index.rank() == 1) index_sizes.resize(whole.rank() - dim, 1);
  Cursor which(part.sizes, BroadcastStrides(index_sizes, part.rank()));

  Extents strides = DenseStrides(whole.sizes);
  const int64_t step = std::exchange(strides[dim], 0);
  Cursor base(part.sizes, std::move(strides));

  std::vector<int64_t> offsets(part.numel());
  for (int64_t& offset : offsets) offset = base.Next() + indices[which.Next()] * step;
  return offsets;
}

void ReadPicked(const KernelCall& call) {
  int64_t next = 0;
  for (const int64_t offset : PickedOffsets(call, call.outputs[0])) {
    CopyElement(call.inputs[0], offset, call.outputs[0], next++);
  }
}

void WritePicked(const KernelCall& call) {
  const Buffer &source = call.inputs[2], &out = call.outputs[0];
  std::copy_n(call.inputs[0].as<char>(), out.bytes(), out.as<char>());
  int64_t next = 0;
  for (const int64_t offset : PickedOffsets(call, source)) CopyElement(source, next++, out, offset);
}

template <auto kCombine>
void CombinePicked(const KernelCall& call) {
  const Buffer& source = call.inputs[2];
  WithWideType(source.dtype, [&]<typename Wide>(Wide) {
    std::vector<Wide> values = LoadAll<Wide>(call.inputs[0]);
    int64_t next = 0;
    for (const int64_t offset : PickedOffsets(call, source)) {
      values[offset] = kCombine(values[offset], Load<Wide>(source, next++));
    }
    StoreAll(values, call.outputs[0]);
  });
}

void AddToPicked(const KernelCall& call) {
  CombinePicked<[](auto a, auto b) { return Add(a, b); }>(call);
}

void ScatterCombine(const KernelCall& call) {
  const std::string& reduce = call.attr("reduce").string();
  if (reduce == "prod") {
    CombinePicked<[](auto a, auto b) { return Multiply(a, b); }>(call);
  } else if (reduce == "amax") {
    CombinePicked<[](auto a, auto b) { return Maximum(a, b); }>(call);
  } else {
    CombinePicked<[](auto a, auto b) { return Minimum(a, b); }>(call);
  }
}

void NonzeroStatic(const KernelCall& call) {
  const Buffer& input = call.inputs[0];
  const int64_t count = call.outputs[0].numel();
  std::vector<int64_t> coordinates;
  Cursor cursor(input.sizes, DenseStrides(input.sizes));
  for (const double value : LoadAll<double>(input)) {
    if (std::ssize(coordinates) == count) break;
    if (value != 0) std::ranges::copy(cursor.position(), std::back_inserter(coordinates));
    cursor.Next();
  }
  coordinates.resize(count, -1);
  StoreAll(coordinates, call.outputs[0]);
}

}  // namespace

Family IndexingKernels() {
  return {
      {&prim::index_select, ReadPicked},        {&prim::gather, ReadPicked},
      {&prim::index_add, AddToPicked},          {&prim::scatter_add, AddToPicked},
      {&prim::index_copy, WritePicked},         {&prim::scatter, WritePicked},
      {&prim::scatter_combine, ScatterCombine}, {&prim::nonzero_static, NonzeroStatic},
  };
}

}  // namespace isotrace::reference
