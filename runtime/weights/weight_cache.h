// Constant weights in the formats that kernels want, shared by the plans for all sizes. Equal ones
// are shared with other caches too.
#ifndef ISOTRACE_RUNTIME_WEIGHTS_WEIGHT_CACHE_H_
#define ISOTRACE_RUNTIME_WEIGHTS_WEIGHT_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "isotrace/kernels/core/window.h"
#include "isotrace/kernels/simd/quant/formats.h"
#include "isotrace/runtime/memory/memory.h"
#include "isotrace/runtime/weights/shared_bytes.h"

namespace isotrace::kernels {
class ConstantWeights;
}

namespace isotrace::runtime {

// Weights are known by their address and layout, so they must outlive the cache. Thread-safe.
// A graph can show one constant through any number of views, so the cache holds no more than a
// small multiple of its sources. Weights that would exceed that give null.
class WeightCache {
 public:
  WeightCache() = default;
  // A dry one answers as a real one would, with addresses that hold nothing. It serves to learn
  // which kernels a plan would have.
  explicit WeightCache(bool dry) : dry_(dry) {}

  // About how much will be packed. It then lies in one piece, on huge pages, in the order of its
  // use. What is not needed after all is never touched, and so costs only addresses.
  void Expect(size_t bytes) { expected_bytes_ = bytes; }
  // Names a whole constant that weights are taken from, any number of times.
  void AddSource(absl::Span<const std::byte> constant);

  // As kernels::PackMatrix leaves it, or with a format kernels::PackWeights.
  const void* Matrix(int64_t depth, absl::Span<const kernels::ColumnBlock> blocks,
                     const kernels::WeightFormat* format, const kernels::Threads& threads);
  // As kernels::PackFilter leaves it.
  const float* Filter(const kernels::Convolution& convolution, const float* data,
                      const kernels::Threads& threads);
  // The same, for kernels::Folded of it.
  const float* FoldedFilter(const kernels::Convolution& convolution, int64_t pixels,
                            const float* data, const kernels::Threads& threads);
  // As kernels::PackWeights leaves its matrix, which has a row for each channel of each tap.
  const void* NarrowFilter(const kernels::Convolution& convolution, const float* data,
                           const kernels::WeightFormat& format, const kernels::Threads& threads);
  // As [taps, channels].
  const float* DepthwiseFilter(const kernels::Convolution& convolution, const float* data,
                               const kernels::Threads& threads);
  // The caller brings `make`, so that a build without oneDNN has this class too.
  kernels::ConstantWeights* ForOneDnn(
      const kernels::Convolution& convolution, const float* data,
      std::shared_ptr<kernels::ConstantWeights> (*make)(const float* data));

  // Frees what was packed only to find that another cache had it.
  void Trim();

  // What follows lets packed weights outlive the process. Their keys say which bytes of which named
  // constants they were packed from, how, and for which processor.
  using Saved = std::map<std::string, SharedBytes>;
  // Both come before any weights are asked for. Those with a key that fits are not packed again.
  void Name(std::string name, absl::Span<const std::byte> constant);
  void Restore(Saved saved);
  // Those so far that come from named constants alone.
  Saved Save() const;

  size_t packed_bytes() const;

 private:
  enum Kind : uint8_t { kMatrix, kFilter, kFolded, kNarrow, kDepthwise, kOneDnn };
  struct Key {
    std::vector<int64_t> numbers;  // The kind, and then sizes and strides.
    std::vector<const void*> addresses;
    const kernels::WeightFormat* format = nullptr;

    void Add(std::initializer_list<int64_t> more) { numbers.insert(numbers.end(), more); }
    bool operator==(const Key&) const = default;
    template <typename H>
    friend H AbslHashValue(H state, const Key& key) {
      return H::combine(std::move(state), key.numbers, key.addresses, key.format);
    }
  };

  static Key KeyOf(Kind kind, const kernels::Convolution& convolution, const float* data);
  // The mutex is held.
  bool HasRoomFor(size_t bytes) const;
  // Empty if an address is in no named constant.
  std::string SavedKey(const Key& key, std::string_view processor) const;
  SharedBytes Pack(size_t bytes, const kernels::Threads& threads,
                   absl::FunctionRef<void(float*)> fill);
  const float* Find(Key key, int64_t floats, const kernels::Threads& threads,
                    absl::FunctionRef<void(float*)> fill);

  mutable std::mutex mutex_;
  absl::flat_hash_map<Key, SharedBytes> packed_;
  // Each constant's name and size, by its address, from the highest down.
  std::map<const std::byte*, std::pair<std::string, size_t>, std::greater<>> names_;
  Saved restored_;
  std::string processor_;  // If there are any of those.
  absl::flat_hash_map<Key, std::shared_ptr<kernels::ConstantWeights>> onednn_;
  absl::flat_hash_set<std::pair<const std::byte*, size_t>> sources_;
  size_t source_bytes_ = 0;
  size_t onednn_bytes_ = 0;       // Of one dense copy of each.
  std::shared_ptr<Memory> slab_;  // The one being filled. Each weight keeps its own alive.
  bool slab_has_waste_ = false;
  size_t slab_used_ = 0;
  size_t packed_bytes_ = 0;
  size_t expected_bytes_ = 0;
  bool dry_ = false;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_WEIGHTS_WEIGHT_CACHE_H_
