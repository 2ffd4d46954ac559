// Constant weights in the formats that kernels want, shared by the plans for all sizes.
#ifndef ISOTRACE_RUNTIME_WEIGHTS_WEIGHT_CACHE_H_
#define ISOTRACE_RUNTIME_WEIGHTS_WEIGHT_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "isotrace/kernels/onednn/windowed.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/runtime/memory/memory.h"

namespace isotrace::runtime {

// Weights are known by their address and layout, so they must outlive the cache. Thread-safe.
// A graph can show one constant through any number of views, so the cache holds no more than a
// small multiple of its sources. Weights that would exceed that give null.
class WeightCache {
 public:
  // About how much will be packed. It then lies in one piece, on huge pages, in the order of its
  // use. What is not needed after all is never touched, and so costs only addresses.
  void Expect(size_t bytes) { expected_bytes_ = bytes; }
  // Names a whole constant that weights are taken from, any number of times.
  void AddSource(absl::Span<const std::byte> constant);
  void set_int8(bool int8) { int8_ = int8; }
  bool int8() const { return int8_; }

  // As kernels::PackMatrix leaves it, or kernels::PackNarrow for any dtype but f32.
  const void* Matrix(int64_t depth, absl::Span<const kernels::ColumnBlock> blocks, DType dtype);
  // As kernels::PackFilter leaves it.
  const float* Filter(const kernels::Convolution& convolution, const float* data);
  // As [taps, channels].
  const float* DepthwiseFilter(const kernels::Convolution& convolution, const float* data);
  kernels::ConstantWeights* ForOneDnn(const kernels::Convolution& convolution, const float* data);

  size_t packed_bytes() const;

 private:
  enum Format : uint8_t { kMatrix, kFilter, kDepthwise, kOneDnn };
  // The format, and then addresses, sizes and strides.
  using Key = std::vector<int64_t>;

  static Key KeyOf(Format format, const kernels::Convolution& convolution, const float* data);
  // The mutex is held.
  bool HasRoomFor(size_t bytes) const;
  const float* Find(Key key, int64_t floats, absl::FunctionRef<void(float*)> fill);

  mutable std::mutex mutex_;
  absl::flat_hash_map<Key, const float*> packed_;
  absl::flat_hash_map<Key, std::shared_ptr<kernels::ConstantWeights>> onednn_;
  absl::flat_hash_set<std::pair<const std::byte*, size_t>> sources_;
  size_t source_bytes_ = 0;
  size_t onednn_bytes_ = 0;  // Of one dense copy of each.
  std::vector<Memory> slabs_;
  size_t slab_used_ = 0;
  size_t packed_bytes_ = 0;
  size_t expected_bytes_ = 0;
  bool int8_ = false;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_WEIGHTS_WEIGHT_CACHE_H_
