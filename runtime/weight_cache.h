// Constant weights in the formats that kernels want, shared by the plans for all sizes.
#ifndef ISOTRACE_RUNTIME_WEIGHT_CACHE_H_
#define ISOTRACE_RUNTIME_WEIGHT_CACHE_H_

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "isotrace/kernels/layout.h"
#include "isotrace/kernels/onednn/windowed.h"
#include "isotrace/runtime/memory.h"

namespace isotrace::runtime {

// Weights are known by their address and layout, so they must outlive the cache. Thread-safe.
class WeightCache {
 public:
  // The matrix as kernels::PackMatrix packs it.
  const float* Packed(const float* data, const kernels::Layout& layout);
  kernels::ConstantWeights& ForConvolution(const float* data, const Extents& sizes, int64_t groups);

  size_t packed_bytes() const;

 private:
  // The address, and then the sizes and the strides or the groups.
  using Key = std::pair<const float*, std::vector<int64_t>>;

  std::byte* Allocate(size_t bytes);

  mutable std::mutex mutex_;
  std::map<Key, const float*> packed_;
  std::map<Key, std::shared_ptr<kernels::ConstantWeights>> convolutions_;
  std::vector<Memory> slabs_;
  size_t slab_used_ = 0;
  size_t packed_bytes_ = 0;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_WEIGHT_CACHE_H_
