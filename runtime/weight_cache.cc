#include "isotrace/runtime/weight_cache.h"

#include <algorithm>

#include "isotrace/kernels/simd/gemm.h"

namespace isotrace::runtime {

// Matrices share slabs, which grow with the total, so that those of a large model are on huge pages
// and lie in the order of their use.
std::byte* WeightCache::Allocate(size_t bytes) {
  bytes = kernels::AlignUp(bytes);
  packed_bytes_ += bytes;
  if (slabs_.empty() || slabs_.back().size() - slab_used_ < bytes) {
    slabs_.emplace_back(packed_bytes_);
    slab_used_ = 0;
  }
  slab_used_ += bytes;
  return slabs_.back().data() + slab_used_ - bytes;
}

const float* WeightCache::Packed(const float* data, const kernels::Layout& layout) {
  const std::scoped_lock lock(mutex_);
  const float*& packed =
      packed_[{data, {layout.sizes[0], layout.sizes[1], layout.strides[0], layout.strides[1]}}];
  if (packed == nullptr) {
    const int64_t floats = kernels::Product(kernels::PackedSizes(layout.sizes[0], layout.sizes[1]));
    auto* memory = reinterpret_cast<float*>(Allocate(floats * sizeof(float)));
    kernels::PackMatrix(data, layout, memory);
    packed = memory;
  }
  return packed;
}

kernels::ConstantWeights& WeightCache::ForConvolution(const float* data, const Extents& sizes,
                                                      int64_t groups) {
  const std::scoped_lock lock(mutex_);
  Key key = {data, {sizes.begin(), sizes.end()}};
  key.second.push_back(groups);
  std::shared_ptr<kernels::ConstantWeights>& weights = convolutions_[key];
  if (weights == nullptr) weights = kernels::MakeConstantWeights(data);
  return *weights;
}

size_t WeightCache::packed_bytes() const {
  const std::scoped_lock lock(mutex_);
  return packed_bytes_;
}

}  // namespace isotrace::runtime
