#include "isotrace/runtime/weights/weight_cache.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "isotrace/ir/base/mapped_pages.h"
#include "isotrace/kernels/simd/gemm/folding.h"
#include "isotrace/kernels/simd/gemm/repack.h"

namespace isotrace::runtime {

using kernels::Convolution;
using kernels::PackedMatrix;
using kernels::Threads;

namespace {

int64_t FloatsFor(const kernels::WeightFormat& format, int64_t depth, int64_t columns) {
  return kernels::CeilDiv<int64_t>(format.BytesOf(depth, columns), sizeof(float));
}

// A mapped file need not stay in memory beside its packed copy.
void ReleaseSources(int64_t depth, const kernels::ColumnBlock& block) {
  const auto release = [&](const auto& x, int64_t rows) {
    const int64_t last = (rows - 1) * x.row + (block.columns - 1) * x.column;
    if (x.data != nullptr) internal::ReleaseMappedPages(x.data, (last + 1) * ByteSize(x.dtype));
  };
  release(block, block.bits == 4 ? depth / 2 : depth);
  if (block.bits == 0) return;
  release(block.scale, depth / block.group_rows);
  release(block.zero_point, depth / block.group_rows);
}

}  // namespace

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
  const auto add = [&](const auto& x) {
    key.insert(key.end(),
               {std::bit_cast<intptr_t>(x.data), x.row, x.column, static_cast<int64_t>(x.dtype)});
  };
  for (const kernels::ColumnBlock& block : blocks) {
    add(block);
    add(block.scale);
    add(block.zero_point);
    key.insert(key.end(), {block.columns, block.bits, block.group_rows});
    columns += block.columns;
  }
  const int64_t floats = format == nullptr ? PackedMatrix::Of(depth, columns).floats()
                                           : FloatsFor(*format, depth, columns);
  return Find(std::move(key), floats, threads, [&](float* packed) {
    if (format == nullptr) {
      kernels::PackMatrix(depth, blocks, packed, threads);
    } else {
      kernels::PackWeights(*format, depth, blocks, reinterpret_cast<std::byte*>(packed), threads);
    }
    for (const kernels::ColumnBlock& block : blocks) ReleaseSources(depth, block);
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

const void* WeightCache::NarrowFilter(const Convolution& convolution, const float* data,
                                      const kernels::WeightFormat& format, const Threads& threads) {
  const int64_t taps = convolution.taps(), channels = convolution.inputs();
  const int64_t depth = taps * channels, outputs = convolution.outputs();
  Key key = KeyOf(kNarrow, convolution, data);
  key.push_back(std::bit_cast<intptr_t>(&format));
  return Find(std::move(key), FloatsFor(format, depth, outputs), threads, [&](float* packed) {
    std::vector<float> columns(depth * outputs);
    const auto transpose = kernels::ChooseRepackRoutines().transpose;
    for (int64_t first = 0; first < depth * outputs; first += depth)
      transpose(data + first, taps, taps, channels, &columns[first], channels);
    kernels::PackWeights(format, depth, {{columns.data(), 1, depth, outputs}},
                         reinterpret_cast<std::byte*>(packed), threads);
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
