#include "isotrace/runtime/weights/weight_cache.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hwy/targets.h"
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

// What decides the layouts: the instruction sets, and a number that rises whenever one is changed.
std::string Processor() {
  constexpr int kLayouts = 1;
  return absl::StrCat(kLayouts, ":", absl::Hex(hwy::SupportedTargets()));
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

SharedBytes WeightCache::Pack(size_t bytes, const Threads& threads,
                              absl::FunctionRef<void(float*)> fill) {
  const size_t room = kernels::AlignUp(bytes);
  if (slab_ == nullptr || slab_->size() - slab_used_ < room) {
    if (slab_ != nullptr && slab_has_waste_) slab_->Trim(slab_used_);
    slab_ = std::make_shared<Memory>(
        std::max(room, slab_ == nullptr ? expected_bytes_ : packed_bytes_ / 8));
    slab_used_ = 0;
  }
  std::byte* const memory = slab_->data() + slab_used_;
  slab_->FaultIn(slab_used_ + room, threads);
  fill(reinterpret_cast<float*>(memory));
  std::fill(memory + bytes, memory + room, std::byte{0});
  SharedBytes packed = Intern({{slab_, memory}, room});
  if (packed.data.get() == memory) {
    slab_used_ += room;
  } else {
    slab_has_waste_ = true;
  }
  return packed;
}

const float* WeightCache::Find(Key key, int64_t floats, const Threads& threads,
                               absl::FunctionRef<void(float*)> fill) {
  const std::scoped_lock lock(mutex_);
  auto found = packed_.find(key);
  if (found == packed_.end()) {
    const size_t bytes = kernels::AlignUp(floats * sizeof(float));
    if (!HasRoomFor(bytes)) return nullptr;
    SharedBytes packed;
    const auto saved =
        restored_.empty() ? restored_.end() : restored_.find(SavedKey(key, processor_));
    if (dry_) {
      static constexpr float kNothing = 0;
      packed.data = {std::shared_ptr<const void>(), &kNothing};
    } else if (saved != restored_.end() && saved->second.size == bytes) {
      // Not interned, since no other program should come to depend on this file.
      packed = saved->second;
    } else {
      packed = Pack(floats * sizeof(float), threads, fill);
    }
    packed_bytes_ += bytes;
    found = packed_.emplace(std::move(key), std::move(packed)).first;
  }
  return static_cast<const float*>(found->second.data.get());
}

void WeightCache::Trim() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(slab_has_waste_, false)) slab_->Trim(slab_used_);
}

void WeightCache::Name(std::string name, absl::Span<const std::byte> constant) {
  if (!constant.empty()) names_.try_emplace(constant.data(), std::move(name), constant.size());
}

void WeightCache::Restore(Saved saved) {
  std::erase_if(saved, [](const auto& entry) {
    return entry.first.empty() ||
           std::bit_cast<uintptr_t>(entry.second.data.get()) % kernels::kAlignment != 0;
  });
  restored_ = std::move(saved);
  if (!restored_.empty()) processor_ = Processor();
}

std::string WeightCache::SavedKey(const Key& key, std::string_view processor) const {
  std::string text = absl::StrCat(processor, " ", key.format == nullptr ? "f32" : key.format->name,
                                  " ", absl::StrJoin(key.numbers, ","));
  for (const void* address : key.addresses) {
    if (address == nullptr) {
      text += " -";
      continue;
    }
    const auto named = names_.lower_bound(static_cast<const std::byte*>(address));
    if (named == names_.end()) return "";
    const auto offset = static_cast<size_t>(static_cast<const std::byte*>(address) - named->first);
    if (offset >= named->second.second) return "";
    absl::StrAppend(&text, " ", named->second.first, "+", offset);
  }
  return text;
}

WeightCache::Saved WeightCache::Save() const {
  const std::scoped_lock lock(mutex_);
  const std::string processor = Processor();
  Saved saved;
  for (const auto& [key, bytes] : packed_) saved[SavedKey(key, processor)] = bytes;
  saved.erase("");
  return saved;
}

const void* WeightCache::Matrix(int64_t depth, absl::Span<const kernels::ColumnBlock> blocks,
                                const kernels::WeightFormat* format, const Threads& threads) {
  Key key = {{kMatrix, depth}, {}, format};
  int64_t columns = 0;
  const auto add = [&](const auto& x) {
    key.addresses.push_back(x.data);
    key.Add({x.row, x.column, static_cast<int64_t>(x.dtype)});
  };
  for (const kernels::ColumnBlock& block : blocks) {
    add(block);
    add(block.scale);
    add(block.zero_point);
    key.Add({block.columns, block.bits, block.group_rows});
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
  Key key = {{kind, convolution.inputs(), convolution.outputs(), convolution.groups}, {data}};
  key.numbers.insert(key.numbers.end(), convolution.window.kernel.begin(),
                     convolution.window.kernel.end());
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
  key.Add({pixels, convolution.window.stride.back()});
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
  key.format = &format;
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

kernels::ConstantWeights* WeightCache::ForOneDnn(
    const Convolution& convolution, const float* data,
    std::shared_ptr<kernels::ConstantWeights> (*make)(const float* data)) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<kernels::ConstantWeights>& weights = onednn_[KeyOf(kOneDnn, convolution, data)];
  const size_t bytes = convolution.inputs() / convolution.groups * convolution.outputs() *
                       convolution.taps() * sizeof(float);
  if (weights == nullptr && !dry_ && HasRoomFor(bytes)) {
    weights = make(data);
    onednn_bytes_ += bytes;
  }
  return weights.get();
}

size_t WeightCache::packed_bytes() const {
  const std::scoped_lock lock(mutex_);
  return packed_bytes_;
}

}  // namespace isotrace::runtime
