#include "isotrace/runtime/weights/shared_bytes.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/hash/hash.h"

namespace isotrace::runtime {
namespace {

// The size, and a hash of some samples. It only spares most comparisons.
using Mark = std::pair<size_t, size_t>;

Mark MarkOf(const SharedBytes& bytes) {
  constexpr size_t kSamples = 16, kSampleBytes = 64;
  const std::string_view all(static_cast<const char*>(bytes.data.get()), bytes.size);
  size_t hash = 0;
  for (size_t i = 0; i < kSamples; ++i)
    hash = absl::HashOf(hash, all.substr(all.size() / kSamples * i, kSampleBytes));
  return {bytes.size, hash};
}

class Table {
 public:
  std::vector<std::shared_ptr<const void>> Find(const Mark& mark) {
    const std::scoped_lock lock(mutex_);
    std::vector<std::shared_ptr<const void>> found;
    for (auto [entry, end] = entries_.equal_range(mark); entry != end; ++entry) {
      if (std::shared_ptr<const void> data = entry->second.lock()) found.push_back(std::move(data));
    }
    return found;
  }

  void Add(const Mark& mark, const std::shared_ptr<const void>& data) {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() >= next_sweep_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * entries_.size() + 1;
    }
    entries_.emplace(mark, data);
  }

 private:
  std::mutex mutex_;
  std::multimap<Mark, std::weak_ptr<const void>> entries_;
  size_t next_sweep_ = 0;
};

}  // namespace

SharedBytes Intern(SharedBytes bytes) {
  static absl::NoDestructor<Table> table;
  const Mark mark = MarkOf(bytes);
  for (std::shared_ptr<const void>& earlier : table->Find(mark)) {
    if (earlier == bytes.data || std::memcmp(earlier.get(), bytes.data.get(), bytes.size) == 0)
      return {std::move(earlier), bytes.size};
  }
  table->Add(mark, bytes.data);
  return bytes;
}

}  // namespace isotrace::runtime
