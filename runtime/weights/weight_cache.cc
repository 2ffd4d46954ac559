#include "isotrace/runtime/weights/weight_cache.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "isotrace/kernels/simd/gemm/folding.h"
#include "isotrace/kernels/simd/gemm/repack.h"

namespace isotrace::runtime {

using kernels::Convolution;
using kernels::PackedMatrix;
using kernels::Threads;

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

const float* WeightCache::Find(Key key, int64_t floats, const Threads& threads,
                               absl::FunctionRef<void(float*)> fill) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = packed_.find(key); found != packed_.end()) return found->second;
  const size_t bytes = kernels::AlignUp(floats * sizeof(float));
  if (!HasRoomFor(bytes)) return nullptr;
  if (dry_) {
    static constexpr float kNothing = 0;
    packed_bytes_ += bytes;
    return packed_[std::move(key)] = &kNothing;
  }
  if (slabs_.empty() || slabs_.back().size() - slab_used_ < bytes) {
    slabs_.emplace_back(std::max(bytes, slabs_.empty() ? expected_bytes_ : packed_bytes_ / 8));
    slab_used_ = 0;
  }
  auto* memory = reinterpret_cast<float*>(slabs_.back().data() + slab_used_);
  slabs_.back().FaultIn(slab_used_ + bytes, threads);
  fill(memory);
  slab_used_ += bytes;
  packed_bytes_ += bytes;
  return packed_[std::move(key)] = memory;
}

const void* WeightCache::Matrix(int64_t depth, absl::Span<const kernels::ColumnBlock> blocks,
                                const kernels::WeightFormat* format, const Threads& threads) {
  Key key = {kMatrix, depth, std::bit_cast<intptr_t>(format)};
  int64_t columns = 0;
  for (const auto& [data, row, column, count, source] : blocks) {
    key.insert(key.end(),
               {std::bit_cast<intptr_t>(data), row, column, count, static_cast<int64_t>(source)});
    columns += count;
  }
  if (format == nullptr) {
    return Find(std::move(key), PackedMatrix::Of(depth, columns).floats(), threads,
                [&](float* packed) { kernels::PackMatrix(depth, blocks, packed, threads); });
  }
  const int64_t floats = kernels::CeilDiv<int64_t>(format->BytesOf(depth, columns), sizeof(float));
  return Find(std::move(key), floats, threads, [&](float* packed) {
    kernels::PackWeights(*format, depth, blocks, reinterpret_cast<std::byte*>(packed), threads);
  });
}

WeightCache::Key WeightCache::KeyOf(Kind kind, const Convolution& convolution, const float* data) {
  Key key = {kind, std::bit_cast<intptr_t>(data), convolution.inputs(), convolution.outputs(),
             convolution.groups};
  key.insert(key.end(), convolution.window.kernel.begin(), convolution.window.kernel.end());
  return key;
}

const float* WeightCache::Filter(const Convolution& convolution, const float* data,
                                 const Threads& threads) {
  return Find(KeyOf(kFilter, convolution, data), PackedMatrix::Of(convolution).floats(), threads,
              [&](float* packed) { kernels::PackFilter(convolution, data, packed, threads); });
}

const float* WeightCache::FoldedFilter(const Convolution& convolution, int64_t pixels,
                                       const float* data, const Threads& threads) {
  const Convolution folded = kernels::Folded(convolution, pixels);
  Key key = KeyOf(kFolded, convolution, data);
  key.insert(key.end(), {pixels, convolution.window.stride.back()});
  return Find(std::move(key), PackedMatrix::Of(folded).floats(), threads, [&](float* packed) {
    kernels::PackFilter(folded, kernels::FoldedFilter(convolution, pixels, data).data(), packed,
                        threads);
  });
}

const float* WeightCache::DepthwiseFilter(const Convolution& convolution, const float* data,
                                          const Threads& threads) {
  const int64_t taps = convolution.taps();
  const int64_t channels = convolution.inputs();
  return Find(KeyOf(kDepthwise, convolution, data), taps * channels, threads, [&](float* packed) {
    kernels::ChooseRepackRoutines().transpose(data, taps, taps, channels, packed, channels);
  });
}

kernels::ConstantWeights* WeightCache::ForOneDnn(const Convolution& convolution,
                                                 const float* data) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<kernels::ConstantWeights>& weights = onednn_[KeyOf(kOneDnn, convolution, data)];
  const size_t bytes = convolution.inputs() / convolution.groups * convolution.outputs() *
                       convolution.taps() * sizeof(float);
  if (weights == nullptr && !dry_ && HasRoomFor(bytes)) {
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
