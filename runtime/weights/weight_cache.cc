#include "isotrace/runtime/weights/weight_cache.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "isotrace/kernels/simd/gemm/narrow.h"
#include "isotrace/kernels/simd/gemm/repack.h"

namespace isotrace::runtime {

using kernels::Convolution;
using kernels::PackedMatrix;

void WeightCache::AddSource(absl::Span<const std::byte> constant) {
  const std::scoped_lock lock(mutex_);
  if (sources_.emplace(constant.data(), constant.size()).second) source_bytes_ += constant.size();
}

bool WeightCache::HasRoomFor(size_t bytes) const {
  // Padding may double a matrix, and it may be used both ways round. Small ones are padded more.
  constexpr size_t kMultiple = 4;
  constexpr size_t kAllowance = size_t{16} << 20;
  return packed_bytes_ + onednn_bytes_ + bytes <= kMultiple * source_bytes_ + kAllowance;
}

const float* WeightCache::Find(Key key, int64_t floats, absl::FunctionRef<void(float*)> fill) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = packed_.find(key); found != packed_.end()) return found->second;
  const size_t bytes = kernels::AlignUp(floats * sizeof(float));
  if (!HasRoomFor(bytes)) return nullptr;
  if (slabs_.empty() || slabs_.back().size() - slab_used_ < bytes) {
    slabs_.emplace_back(std::max(bytes, slabs_.empty() ? expected_bytes_ : packed_bytes_ / 8));
    slab_used_ = 0;
  }
  auto* memory = reinterpret_cast<float*>(slabs_.back().data() + slab_used_);
  slabs_.back().FaultIn(slab_used_ + bytes);
  fill(memory);
  slab_used_ += bytes;
  packed_bytes_ += bytes;
  return packed_[std::move(key)] = memory;
}

const void* WeightCache::Matrix(int64_t depth, absl::Span<const kernels::ColumnBlock> blocks,
                                DType dtype) {
  Key key = {kMatrix, depth, static_cast<int64_t>(dtype)};
  int64_t columns = 0;
  for (const auto& [data, row, column, count, source] : blocks) {
    key.insert(key.end(),
               {std::bit_cast<intptr_t>(data), row, column, count, static_cast<int64_t>(source)});
    columns += count;
  }
  const PackedMatrix wide = PackedMatrix::Of(depth, columns);
  if (dtype == DType::kFloat32) {
    return Find(std::move(key), wide.floats(),
                [&](float* packed) { kernels::PackMatrix(depth, blocks, packed); });
  }
  const kernels::NarrowMatrix narrow{dtype, depth, columns, wide.width};
  return Find(std::move(key), narrow.bytes() / static_cast<int64_t>(sizeof(float)),
              [&](float* packed) {
                kernels::PackNarrow(narrow, blocks, reinterpret_cast<std::byte*>(packed));
              });
}

WeightCache::Key WeightCache::KeyOf(Format format, const Convolution& convolution,
                                    const float* data) {
  Key key = {format, std::bit_cast<intptr_t>(data), convolution.inputs(), convolution.outputs(),
             convolution.groups};
  key.insert(key.end(), convolution.window.kernel.begin(), convolution.window.kernel.end());
  return key;
}

const float* WeightCache::Filter(const Convolution& convolution, const float* data) {
  return Find(KeyOf(kFilter, convolution, data), PackedMatrix::Of(convolution).floats(),
              [&](float* packed) { kernels::PackFilter(convolution, data, packed); });
}

const float* WeightCache::DepthwiseFilter(const Convolution& convolution, const float* data) {
  const int64_t taps = convolution.taps();
  const int64_t channels = convolution.inputs();
  return Find(KeyOf(kDepthwise, convolution, data), taps * channels, [&](float* packed) {
    kernels::ChooseRepackRoutines().transpose(data, taps, taps, channels, packed, channels);
  });
}

kernels::ConstantWeights* WeightCache::ForOneDnn(const Convolution& convolution,
                                                 const float* data) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<kernels::ConstantWeights>& weights = onednn_[KeyOf(kOneDnn, convolution, data)];
  const size_t bytes = convolution.inputs() / convolution.groups * convolution.outputs() *
                       convolution.taps() * sizeof(float);
  if (weights == nullptr && HasRoomFor(bytes)) {
    weights = kernels::MakeConstantWeights(data);
    onednn_bytes_ += bytes;
  }
  return weights.get();
}

size_t WeightCache::packed_bytes() const {
  const std::scoped_lock lock(mutex_);
  return packed_bytes_;
}

}  // namespace isotrace::runtime
