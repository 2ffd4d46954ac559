// Sorts integer keys that hold an element's rank above its position, which makes the sort stable.
#include <algorithm>
#include <bit>
#include <limits>
#include <memory>
#include <string>
#include <type_traits>

#include "hwy/contrib/sort/vqsort.h"
#include "isotrace/kernels/simd/axis/axis.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

// An unsigned integer with the order of `x`, in which the zeros are equal and NaN is the greatest.
template <typename T>
auto RankOf(T x) {
  using Bits = hwy::MakeUnsigned<T>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Bits>(x) ^ kSign;
  } else {
    const Bits bits = std::bit_cast<Bits>(x), size = bits & ~kSign;
    const Bits negative = Bits{0} - (bits >> (8 * sizeof(T) - 1));
    const bool is_nan = size > std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
    return (kSign + ((size ^ negative) - negative)) | (Bits{0} - static_cast<Bits>(is_nan));
  }
}

// Makes and reads keys of 64 or 128 bits.
template <typename T, typename Key>
struct Coding {
  using Rank = hwy::MakeUnsigned<T>;

  Rank Ranked(T x) const { return (RankOf(x) ^ flip) - least; }
  Key KeyOf(uint64_t rank, uint64_t position) const {
    if constexpr (sizeof(Key) == 8) {
      return rank << position_bits | position;
    } else {
      return {position, rank};
    }
  }
  int64_t PositionOf(Key key) const {
    if constexpr (sizeof(Key) == 8) {
      return static_cast<int64_t>(key & ((uint64_t{1} << position_bits) - 1));
    } else {
      return static_cast<int64_t>(key.lo);
    }
  }

  Rank flip = 0, least = 0;
  int position_bits = 0;
};

template <typename T>
class SortKernel final : public Kernel {
 public:
  SortKernel(const PartialSort& sort, const Threads& threads)
      : sort_(sort),
        room_(std::min(sort.lines.size, 2 * sort.k + 2 * kChunk)),
        position_bits_(std::bit_width(static_cast<uint64_t>(sort.lines.size))),
        may_be_long_(8 * sizeof(T) + position_bits_ > 64),
        shares_(threads.SharesFor(static_cast<double>(sort.lines.count()) *
                                  static_cast<double>(sort.lines.size + 12 * room_))) {
    // Too few lines go one after another, each on all threads.
    if (sort.lines.count() < shares_ && room_ == sort.lines.size)
      std::swap(shares_, shares_of_line_);
    shares_ = static_cast<int>(std::min<int64_t>(shares_, sort.lines.count()));
  }

  void Run(const RunContext& context) const override {
    context.threads.ParallelFor(shares_, sort_.lines.count(),
                                [&](int64_t line, int64_t end, int share) {
                                  for (; line < end; ++line) {
                                    context.threads.ThrowIfStopped();
                                    RunLine(context, line, context.scratch + share * ShareBytes());
                                  }
                                });
  }

  std::string name() const override { return "simd:sort"; }
  size_t scratch_bytes() const override { return shares_ * ShareBytes(); }

 private:
  using Rank = hwy::MakeUnsigned<T>;
  static constexpr int64_t kChunk = 32;

  size_t ShareBytes() const { return AlignUp(room_ * (may_be_long_ ? 16 : 8)); }

  // Short keys sort faster, and serve whenever the ranks are close enough together.
  void RunLine(const RunContext& context, int64_t line, std::byte* scratch) const {
    const auto [outer, size, step] = sort_.lines;
    const T* in = context.operand<T>(0) + sort_.lines.StartOf(line, size);
    const Rank flip = sort_.largest ? ~Rank{0} : 0;
    Rank least = 0, greatest = ~Rank{0};
    if (may_be_long_ && std::is_integral_v<T> && room_ == size) {
      std::swap(least, greatest);
      for (int64_t i = 0; i < size; ++i) {
        least = std::min<Rank>(least, RankOf(in[i * step]) ^ flip);
        greatest = std::max<Rank>(greatest, RankOf(in[i * step]) ^ flip);
      }
    }
    if (std::bit_width(greatest - least) + position_bits_ <= 64) {
      SortLine(context, line, Coding<T, uint64_t>{flip, least, position_bits_},
               reinterpret_cast<uint64_t*>(scratch));
    } else {
      SortLine(context, line, Coding<T, hwy::uint128_t>{flip},
               reinterpret_cast<hwy::uint128_t*>(scratch));
    }
  }

  template <typename Key>
  void SortLine(const RunContext& context, int64_t line, const Coding<T, Key> coding,
                Key* keys) const {
    const int64_t step = sort_.lines.inner, start = sort_.lines.StartOf(line, sort_.k);
    const T* in = context.operand<T>(0) + sort_.lines.StartOf(line, sort_.lines.size);
    context.threads.ParallelFor(shares_of_line_, room_,
                                [=](int64_t begin, int64_t end, int /*share*/) {
#pragma omp simd
                                  for (int64_t i = begin; i < end; ++i)
                                    keys[i] = coding.KeyOf(coding.Ranked(in[i * step]), i);
                                });
    const int64_t count = AddContenders(in, coding, keys);
    Separate(keys, count, 0, shares_of_line_);
    context.threads.ParallelFor(
        shares_of_line_, shares_of_line_, [&](int64_t /*begin*/, int64_t /*end*/, int share) {
          const auto [begin, end] = PartOf(count, 1, share, shares_of_line_);
          hwy::VQSort(keys + begin, end - begin, hwy::SortAscending());
          const int64_t last = std::min(end, sort_.k);
          int64_t* positions = context.operand<int64_t>(sort_.gives_values ? 2 : 1) + start;
          for (int64_t i = begin; i < last; ++i) positions[i * step] = coding.PositionOf(keys[i]);
          if (!sort_.gives_values) return;
          T* values = context.operand<T>(1) + start;
          for (int64_t i = begin; i < last; ++i)
            values[i * step] = in[coding.PositionOf(keys[i]) * step];
        });
  }

  // Gives each of those shares the keys that belong in its part.
  template <typename Key>
  void Separate(Key* keys, int64_t count, int first, int end) const {
    if (end - first == 1) return;
    const auto start = [&](int share) { return PartOf(count, 1, share, shares_of_line_).begin; };
    const int middle = (first + end) / 2;
    const int64_t stop = PartOf(count, 1, end - 1, shares_of_line_).end;
    hwy::VQSelect(keys + start(first), stop - start(first), start(middle) - start(first),
                  hwy::SortAscending());
    Separate(keys, count, first, middle);
    Separate(keys, count, middle, end);
  }

  // Where there is no room for all, what cannot beat the kth so far is passed over. Gives the
  // number of keys.
  template <typename Key>
  int64_t AddContenders(const T* in, const Coding<T, Key> coding, Key* keys) const {
    const int64_t size = sort_.lines.size, step = sort_.lines.inner, k = sort_.k;
    int64_t count = room_;
    T bound{};
    for (int64_t first = count; first < size; first += kChunk) {
      if (count + kChunk > room_) {
        hwy::VQSelect(keys, count, k - 1, hwy::SortAscending());
        bound = in[coding.PositionOf(keys[k - 1]) * step];
        count = k;
      }
      const int64_t end = std::min(size, first + kChunk);
      if (step == 1 && end - first == kChunk && AllLose(in + first, bound, sort_.largest)) continue;
      const Rank limit = coding.Ranked(bound);
      for (int64_t i = first; i < end; ++i) {
        const Rank rank = coding.Ranked(in[i * step]);
        keys[count] = coding.KeyOf(rank, i);
        count += rank < limit ? 1 : 0;
      }
    }
    return count;
  }

  // False for a chunk with NaN.
  static bool AllLose(const T* chunk, T bound, bool largest) {
    int losers = 0;
    if (largest) {
#pragma omp simd reduction(+ : losers)
      for (int64_t i = 0; i < kChunk; ++i) losers += chunk[i] <= bound ? 1 : 0;
    } else {
#pragma omp simd reduction(+ : losers)
      for (int64_t i = 0; i < kChunk; ++i) losers += chunk[i] >= bound ? 1 : 0;
    }
    return losers == kChunk;
  }

  PartialSort sort_;
  int64_t room_;  // For so many keys.
  int position_bits_;
  bool may_be_long_;
  int shares_;
  int shares_of_line_ = 1;
};

}  // namespace

KernelPtr PreparePartialSort(DType dtype, const PartialSort& sort, const Threads& threads) {
  return ForWideType(dtype, [&]<typename T>(T) -> KernelPtr {
    return std::make_unique<SortKernel<T>>(sort, threads);
  });
}

}  // namespace isotrace::kernels
