// A thread-safe cache of immutable values that forgets the one that was used longest ago.
#ifndef ISOTRACE_RUNTIME_EXECUTE_BOUNDED_CACHE_H_
#define ISOTRACE_RUNTIME_EXECUTE_BOUNDED_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "isotrace/ir/type.h"

namespace isotrace::runtime {

using CacheKey = absl::InlinedVector<int64_t, 48>;

// Each appends what tells its argument from any other. Sizes are constants.
void AppendToKey(const Scalar& number, CacheKey& key);
void AppendToKey(const Shape& shape, CacheKey& key);
void AppendToKey(const Type& type, CacheKey& key);

template <typename Value>
class BoundedCache {
 public:
  explicit BoundedCache(size_t capacity) : capacity_(capacity) {}

  // `make` returns a shared pointer and runs with no lock held, so two threads may both run it. If
  // it throws, the cache is as it was.
  template <typename Make>
  std::shared_ptr<const Value> Get(absl::Span<const int64_t> key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (const auto found = index_.find(key); found != index_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return found->second->value;
    }
    lock.unlock();
    std::shared_ptr<const Value> value = make();
    lock.lock();
    if (index_.contains(key)) return value;
    entries_.push_front({{key.begin(), key.end()}, value});
    index_.emplace(entries_.front().key, entries_.begin());
    if (entries_.size() > capacity_) {
      index_.erase(entries_.back().key);
      entries_.pop_back();
    }
    return value;
  }

  size_t size() const {
    const std::scoped_lock lock(mutex_);
    return entries_.size();
  }

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::shared_ptr<const Value> value;
  };

  size_t capacity_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // The latest first.
  absl::flat_hash_map<absl::Span<const int64_t>, typename std::list<Entry>::iterator> index_;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_EXECUTE_BOUNDED_CACHE_H_
