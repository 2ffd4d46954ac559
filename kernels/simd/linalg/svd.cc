// Reflections make the matrix bidiagonal, and rotations make that diagonal. It is held with its
// longer side along the rows, as are the singular vectors, so that both work on whole vectors.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "isotrace/kernels/simd/linalg/bidiagonal.h"
#include "isotrace/kernels/simd/linalg/linalg.h"
#include "isotrace/kernels/simd/target.h"
#include "isotrace/kernels/threading/task_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/linalg/svd.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/linalg/blocked-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
class Decomposition {
 public:
  // With no `scratch`, it only measures.
  Decomposition(const Svd& job, std::byte* scratch)
      : job_(job),
        scratch_(scratch),
        long_(std::max(job.a.rows, job.a.columns)),
        short_(std::min(job.a.rows, job.a.columns)),
        kept_(job.full ? long_ : short_),
        room_(std::min<int64_t>(short_, 32) * short_) {}

  size_t bytes() const { return used_; }

  void Run(const RunContext& context, int64_t index) {
    const int64_t rows = job_.a.rows, columns = job_.a.columns;
    const bool tall = rows >= columns;
    std::fill_n(scratch_, zeroed_, std::byte{0});
    const double scale = Read(context.operand<T>(0) + index * rows * columns);
    if (std::isfinite(scale)) Bidiagonalize(context.threads);
    const bool solved = std::isfinite(scale) && Diagonalize(context.threads);
    const auto result = [&](size_t operand, int64_t count) {
      T* const out = context.operand<T>(operand) + index * count;
      if (!solved) std::fill_n(out, count, std::numeric_limits<T>::quiet_NaN());
      return out;
    };
    T* const values = result(1, short_);
    const int64_t lefts = tall ? kept_ : short_, rights = tall ? short_ : kept_;
    T* const u = job_.vectors ? result(2, rows * lefts) : nullptr;
    T* const vh = job_.vectors ? result(3, rights * columns) : nullptr;
    if (!solved) return;

    std::iota(order_, order_ + kept_, 0);
    std::sort(order_, order_ + short_, [&](int64_t a, int64_t b) {
      return std::pair(-std::abs(diagonal_[a]), a) < std::pair(-std::abs(diagonal_[b]), b);
    });
    for (int64_t k = 0; k < short_; ++k)
      values[k] = static_cast<T>(std::abs(diagonal_[order_[k]]) * scale);
    if (job_.vectors)
      WriteVectors(tall ? longs_ : shorts_, lefts, u, tall ? shorts_ : longs_, rights, vh);
  }

 private:
  using V = VecOf<T>;
  static constexpr int64_t kSide = kLanesOf<T>;

  template <typename U>
  U* Take(int64_t count) {
    const size_t start = std::exchange(used_, used_ + AlignUp(count * sizeof(U)));
    return scratch_ == nullptr ? nullptr : reinterpret_cast<U*>(scratch_ + start);
  }
  Block<T> TakeBlock(int64_t rows, int64_t columns) {
    return {Take<T>(rows * Block<T>::PitchFor(columns)), Block<T>::PitchFor(columns)};
  }

  // Gives the power of two that it has divided by, so that no square overflows.
  double Read(const T* a) {
    V largest = All(T{0}), poison = largest;
    if (job_.a.rows >= job_.a.columns) {
      Transpose(a, short_, long_, short_, work_.data, work_.pitch);
    } else {
      work_.Fill(a, short_, long_);
    }
    T* const end = &work_(short_, 0);
    for (const T* x = work_.data; x != end; x += kSide) {
      largest = hn::Max(largest, hn::Abs(Get(x)));
      poison = hn::MulAdd(Get(x), All(T{0}), poison);
    }
    if (hn::ReduceSum(TagOf<T>(), poison) != 0) return std::numeric_limits<double>::quiet_NaN();
    const T size = std::max(hn::ReduceMax(TagOf<T>(), largest), std::numeric_limits<T>::min());
    const T scale = std::ldexp(T{1}, std::ilogb(size));
    for (T* x = work_.data; x != end; x += kSide) Put(hn::Div(Get(x), All(scale)), x);
    return scale;
  }

  static HWY_INLINE T Dot(const T* a, const T* b, int64_t first, int64_t last) {
    V even = All(T{0}), odd = even;
    for (; first + kSide < last; first += 2 * kSide) {
      even = hn::MulAdd(Get(a + first), Get(b + first), even);
      odd = hn::MulAdd(Get(a + first + kSide), Get(b + first + kSide), odd);
    }
    if (first < last) even = hn::MulAdd(Get(a + first), Get(b + first), even);
    return hn::ReduceSum(TagOf<T>(), hn::Add(even, odd));
  }
  static HWY_INLINE void AddTimes(T factor, const T* x, T* y, int64_t first, int64_t last) {
    for (; first < last; first += kSide)
      Put(hn::MulAdd(All(factor), Get(x + first), Get(y + first)), y + first);
  }
  static int64_t Floor(int64_t index) { return index / kSide * kSide; }

  // Turns x, which is 0 before `head`, into the v for which 1 - v v' zeroes all after `head`.
  // Gives what that leaves there.
  static T MakeReflector(T* x, int64_t head, int64_t length) {
    const T first = std::exchange(x[head], T{0}), rest = Dot(x, x, Floor(head), length);
    if (rest < std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon()) {
      std::fill(x + head, x + length, T{0});
      return first;
    }
    const T image = -std::copysign(std::sqrt(first * first + rest), first);
    x[head] = first - image;
    const V scale = All(1 / std::sqrt(image * (image - first)));
    for (int64_t i = Floor(head); i < length; i += kSide) Put(hn::Mul(Get(x + i), scale), x + i);
    return image;
  }

  // Four rows at once share the loads of v, and overlap their sums.
  static void Reflect(const T* v, Block<T> a, int64_t row, int64_t end, int64_t first,
                      int64_t last) {
    constexpr int kAtOnce = 4;
    for (; row + kAtOnce <= end; row += kAtOnce) {
      T* const x = &a(row, 0);
      std::array<V, kAtOnce> sums;
      sums.fill(All(T{0}));
      for (int64_t j = first; j < last; j += kSide) {
        ISOTRACE_UNROLL
        for (int i = 0; i < kAtOnce; ++i)
          sums[i] = hn::MulAdd(Get(v + j), Get(x + i * a.pitch + j), sums[i]);
      }
      ISOTRACE_UNROLL
      for (int i = 0; i < kAtOnce; ++i) sums[i] = hn::SumOfLanes(TagOf<T>(), sums[i]);
      for (int64_t j = first; j < last; j += kSide) {
        const V part = Get(v + j);
        ISOTRACE_UNROLL
        for (int i = 0; i < kAtOnce; ++i)
          Put(hn::NegMulAdd(sums[i], part, Get(x + i * a.pitch + j)), x + i * a.pitch + j);
      }
    }
    for (; row < end; ++row) AddTimes(-Dot(v, &a(row, 0), first, last), v, &a(row, 0), first, last);
  }

  // The rows from `row` on become their reflections by `u`, which runs down them.
  void ReflectDown(const T* u, int64_t row) {
    int64_t j = Floor(row);
    for (; j + 3 * kSide < long_; j += 4 * kSide) ReflectStrip<4>(u, row, j);
    for (; j < long_; j += kSide) ReflectStrip<1>(u, row, j);
  }
  template <int kVectors>
  void ReflectStrip(const T* u, int64_t row, int64_t column) {
    const int64_t pitch = work_.pitch, end = short_;
    T* const x = &work_(0, column);
    std::array<V, kVectors> sums;
    sums.fill(All(T{0}));
    for (int64_t i = row; i < end; ++i) {
      ISOTRACE_UNROLL
      for (int k = 0; k < kVectors; ++k)
        sums[k] = hn::MulAdd(All(u[i]), Get(x + i * pitch + k * kSide), sums[k]);
    }
    for (int64_t i = row; i < end; ++i) {
      const V factor = All(u[i]);
      ISOTRACE_UNROLL
      for (int k = 0; k < kVectors; ++k)
        Put(hn::NegMulAdd(factor, sums[k], Get(x + i * pitch + k * kSide)),
            x + i * pitch + k * kSide);
    }
  }

  // Each row of `work_` ends up as its own reflector.
  void Bidiagonalize(const Threads& threads) {
    for (int64_t j = 0; j < short_; ++j) {
      if (j % 32 == 31) threads.ThrowIfStopped();
      diagonal_[j] = MakeReflector(&work_(j, 0), j, long_);
      if (j + 1 == short_) break;
      Reflect(&work_(j, 0), work_, j + 1, short_, Floor(j), long_);
      T* const u = &across_(j, 0);
      for (int64_t i = j + 1; i < short_; ++i) u[i] = std::exchange(work_(i, j), T{0});
      above_[j] = MakeReflector(u, j + 1, short_);
      ReflectDown(u, j + 1);
    }
  }

  // Some rows of the product of the reflectors, of which number j starts at j + `offset`.
  void Accumulate(Block<T> reflectors, int64_t offset, Block<T> to, int64_t length, int64_t row,
                  int64_t end) const {
    for (int64_t i = row; i < end; ++i) to(i, i) = 1;
    for (int64_t j = std::min(end, short_) - 1 - offset; j >= 0; --j)
      Reflect(&reflectors(j, 0), to, std::max(row, j + offset), end, Floor(j + offset), length);
  }

  template <int kVectors>
  void Rotate(T* x, int64_t pitch, const Rotation* rotation, int64_t sweeps) const {
    for (int64_t sweep = 0; sweep < sweeps; ++sweep) {
      const auto [first, last] = sweeps_[sweep];
      T* row = x + first * pitch;
      std::array<V, kVectors> carried;
      ISOTRACE_UNROLL
      for (int k = 0; k < kVectors; ++k) carried[k] = Get(row + k * kSide);
      for (int64_t i = first; i < last; ++i, ++rotation, row += pitch) {
        const V cosine = All(static_cast<T>(rotation->cosine)),
                sine = All(static_cast<T>(rotation->sine));
        ISOTRACE_UNROLL
        for (int k = 0; k < kVectors; ++k) {
          const V next = Get(row + pitch + k * kSide);
          Put(hn::MulAdd(cosine, carried[k], hn::Mul(sine, next)), row + k * kSide);
          carried[k] = hn::NegMulAdd(sine, carried[k], hn::Mul(cosine, next));
        }
      }
      ISOTRACE_UNROLL
      for (int k = 0; k < kVectors; ++k) Put(carried[k], row + k * kSide);
    }
  }

  // Runs `body(is_long, begin, end)` on pieces of both sets of vectors, which have those sizes.
  template <typename Body>
  static void ForBoth(const Threads& threads, double cycles, int64_t longs, int64_t shorts,
                      int64_t piece, Body body) {
    const int64_t split = CeilDiv(longs, piece), pieces = split + CeilDiv(shorts, piece);
    const auto run = [&](int64_t index, int /*share*/) {
      const bool is_long = index < split;
      const int64_t begin = (is_long ? index : index - split) * piece;
      body(is_long, begin, std::min(begin + piece, is_long ? longs : shorts));
    };
    if (cycles < 1e4) {
      for (int64_t index = 0; index < pieces; ++index) run(index, 0);
    } else {
      threads.BalancedFor(threads.SharesFor(cycles), pieces, run);
    }
  }

  // Sweeps are gathered, so that a strip of the vectors takes many while it is in the cache.
  bool Diagonalize(const Threads& threads) {
    const double per_rotation = static_cast<double>(long_ + short_) * 2 / kSide;
    if (job_.vectors) {
      ForBoth(threads, per_rotation * static_cast<double>(kept_ * short_) / 2, kept_, short_, 16,
              [&](bool is_long, int64_t begin, int64_t end) {
                is_long ? Accumulate(work_, 0, longs_, long_, begin, end)
                        : Accumulate(across_, 1, shorts_, short_, begin, end);
              });
    }
    Bidiagonal matrix(diagonal_, above_, short_, std::numeric_limits<T>::epsilon() / 2);
    for (int64_t budget = 60 * short_; budget > 0;) {
      int64_t sweeps = 0, count = 0;
      bool done = false;
      while (!done && count + short_ <= room_ && sweeps < room_ / 2 + 1) {
        const Bidiagonal::Sweep sweep = matrix.Step(of_longs_ + count, of_shorts_ + count);
        done = sweep.last == 0;
        if (!done) sweeps_[sweeps++] = sweep;
        count += sweep.last - sweep.first;
      }
      budget -= sweeps;
      ForBoth(threads, per_rotation * static_cast<double>(count), job_.vectors ? long_ : 0,
              job_.vectors ? short_ : 0, 4 * kSide, [&](bool is_long, int64_t begin, int64_t end) {
                const Block<T> a = is_long ? longs_ : shorts_;
                const Rotation* rotations = is_long ? of_longs_ : of_shorts_;
                if (end - begin > 3 * kSide)
                  return Rotate<4>(&a(0, begin), a.pitch, rotations, sweeps);
                for (; begin < end; begin += kSide)
                  Rotate<1>(&a(0, begin), a.pitch, rotations, sweeps);
              });
      if (done) return true;
    }
    return false;
  }

  // In the order of the values, and with the largest element of each right vector positive.
  void WriteVectors(Block<T> left, int64_t lefts, T* u, Block<T> right, int64_t rights,
                    T* vh) const {
    const int64_t rows = job_.a.rows, columns = job_.a.columns;
    const auto is_less = [](T a, T b) { return std::abs(a) < std::abs(b); };
    for (int64_t k = 0; k < kept_; ++k) {
      const int64_t from = order_[k];
      T sign = 1, other = 1;
      if (k < short_) {
        sign =
            std::copysign(T{1}, *std::max_element(&right(from, 0), &right(from, columns), is_less));
        other = diagonal_[from] < 0 ? -sign : sign;
      }
      for (int64_t j = 0; k < rights && j < columns; ++j)
        vh[k * columns + j] = right(from, j) * sign;
      for (int64_t i = 0; k < lefts && i < rows; ++i) u[i * lefts + k] = left(from, i) * other;
    }
  }

  const Svd& job_;
  std::byte* scratch_;
  size_t used_ = 0;
  int64_t long_, short_;
  int64_t kept_;  // How many of the long vectors are wanted.
  int64_t room_;  // For rotations.
  Block<T> work_ = TakeBlock(short_, long_), across_ = TakeBlock(short_, short_);
  Block<T> longs_ = TakeBlock(job_.vectors ? kept_ : 0, long_);
  Block<T> shorts_ = TakeBlock(job_.vectors ? short_ : 0, short_);
  size_t zeroed_ = used_;
  double *diagonal_ = Take<double>(short_), *above_ = Take<double>(short_);
  int64_t* order_ = Take<int64_t>(kept_);
  Rotation *of_longs_ = Take<Rotation>(room_), *of_shorts_ = Take<Rotation>(room_);
  Bidiagonal::Sweep* sweeps_ = Take<Bidiagonal::Sweep>(room_ / 2 + 1);
};

template <typename T>
Tasks SvdTasks(const Svd& job) {
  const auto least = static_cast<double>(std::min(job.a.rows, job.a.columns));
  const auto elements = static_cast<double>(job.a.rows * job.a.columns);
  return {job.a.count, 1000 + least * (200 * least + 4 * elements / kLanesOf<T>),
          Decomposition<T>(job, nullptr).bytes(), [job](const RunContext& context, int64_t index) {
            Decomposition<T>(job, context.scratch).Run(context, index);
          }};
}

}  // namespace

KernelPtr SvdOfTarget(const Svd& job, const Threads& threads) {
  return PrepareTasks(TargetInfo{HWY_TARGET}.KernelName("svd"),
                      job.a.dtype == DType::kFloat32 ? SvdTasks<float>(job) : SvdTasks<double>(job),
                      threads);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(SvdOfTarget);

KernelPtr PrepareSvd(const Svd& job, const Threads& threads) {
  return HWY_DYNAMIC_DISPATCH(SvdOfTarget)(job, threads);
}

}  // namespace isotrace::kernels
#endif
