#include "isotrace/benchmarks/comparison/ours/bandwidth.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "isotrace/examples/timing.h"
#include "isotrace/ir/error.h"

namespace isotrace::comparison {
namespace {

constexpr size_t kLine = 64, kHugePage = size_t{2} << 20;

// Several streams keep more loads in flight than the prefetcher does for one.
template <size_t kStreams>
void ReadShare(const volatile char* data, size_t bytes) {
  const size_t length = bytes / kStreams / kLine * kLine;
  for (size_t at = 0; at < length; at += kLine) {
#pragma GCC unroll 8
    for (size_t stream = 0; stream < kStreams; ++stream) (void)+data[stream * length + at];
  }
}

}  // namespace

std::function<void()> BareRead(size_t bytes, int threads) {
  const size_t room = (bytes / kHugePage + 1) * kHugePage;
  const std::shared_ptr<char> data(static_cast<char*>(std::aligned_alloc(kHugePage, room)),
                                   std::free);
  if (!data) Fail("cannot allocate ", room, " bytes");
  madvise(data.get(), room, MADV_HUGEPAGE);
  std::memset(data.get(), 1, room);

  std::vector<std::function<void()>> patterns;
  std::vector<double> times;
  for (const auto read : {ReadShare<1>, ReadShare<2>, ReadShare<4>, ReadShare<8>}) {
    patterns.emplace_back([=, share = bytes / threads] {
      const auto work = [&](int thread) {
        for (int pass = 0; pass < kReadPasses; ++pass) read(data.get() + thread * share, share);
      };
      std::vector<std::jthread> others;
      for (int thread = 1; thread < threads; ++thread) others.emplace_back(work, thread);
      work(0);
    });
    times.push_back(examples::BestMilliseconds(patterns.back()));
  }
  return patterns[std::ranges::min_element(times) - times.begin()];
}

}  // namespace isotrace::comparison
