// Short signals take a lane each. A long one is a matrix, whose columns and then rows take a lane
// each. A length with a large prime factor is a convolution, and a real signal is a complex one of
// half the length.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <memory>
#include <vector>

#include "isotrace/kernels/simd/fourier/fourier.h"
#include "isotrace/kernels/simd/target.h"
#include "isotrace/kernels/threading/task_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/fourier/fourier.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/fourier/passes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// Rows of pairs.
template <typename T>
struct Rows {
  T* operator[](int64_t row) const { return data + row * pitch; }

  T* data;
  int64_t pitch;
};

// Fewer than a vector's worth go through a buffer.
template <typename T>
HWY_INLINE Wave<T> LoadPairs(const T* pairs, int64_t count) {
  if (count >= kLanesOf<T>) return Wave<T>::OfPairs(pairs);
  std::array<T, 2 * kLanesOf<T>> some = {};
  std::copy_n(pairs, 2 * count, some.data());
  return Wave<T>::OfPairs(some.data());
}

template <typename T>
HWY_INLINE void StorePairs(Wave<T> x, T* pairs, int64_t count) {
  if (count >= kLanesOf<T>) return x.ToPairs(pairs);
  std::array<T, 2 * kLanesOf<T>> some;
  x.ToPairs(some.data());
  std::copy_n(some.data(), 2 * count, pairs);
}

// Complex factors, a vector's worth at any position.
template <typename T>
class Factors {
 public:
  explicit Factors(int64_t count) : re_(count + kLanesOf<T>), im_(re_.size()) {}

  void Set(int64_t index, std::complex<double> value) {
    re_[index] = static_cast<T>(value.real());
    im_[index] = static_cast<T>(value.imag());
  }
  // The backward transform has their conjugates.
  HWY_INLINE Wave<T> At(int64_t index, bool forward) const {
    const Wave<T> x = {Get(&re_[index]), Get(&im_[index])};
    return forward ? x : x.Conjugate();
  }

  void Multiply(const T* from, T* to, int64_t count, bool forward) const {
    for (int64_t i = 0; i < count; i += kLanesOf<T>)
      StorePairs(LoadPairs(from + 2 * i, count - i) * At(i, forward), to + 2 * i, count - i);
  }

 private:
  std::vector<T> re_, im_;
};

// A complex transform of up to block() rows. `from` and `to` may be the same.
template <typename T>
class Transform {
 public:
  virtual ~Transform() = default;
  virtual int64_t block() const = 0;
  virtual int64_t scratch_size() const = 0;
  virtual void Run(Rows<T> from, Rows<T> to, int64_t rows, bool forward, T* scratch) const = 0;
};

template <typename T>
std::unique_ptr<const Transform<T>> TransformFor(int64_t size, int64_t rows);

template <typename T>
class AcrossRows final : public Transform<T> {
 public:
  explicit AcrossRows(int64_t size) : size_(size), passes_(size) {}

  int64_t block() const override { return kLanesOf<T>; }
  int64_t scratch_size() const override { return 2 * passes_.tile_size(); }

  void Run(Rows<T> from, Rows<T> to, int64_t rows, bool forward, T* scratch) const override {
    ToLanes(from.data, from.pitch, rows, 2 * size_, scratch);
    const T* result = passes_.Run(scratch, scratch + passes_.tile_size(), forward);
    FromLanes(result, rows, 2 * size_, to.data, to.pitch);
  }

 private:
  int64_t size_;
  Passes<T> passes_;
};

// The signal as [high, wide] gives the spectrum as [wide, high].
template <typename T>
class FourStep final : public Transform<T> {
 public:
  FourStep(int64_t high, int64_t wide)
      : high_(high),
        wide_(wide),
        down_(high),
        across_(wide),
        twiddles_(high * RoundUp(wide, kSide)) {
    for (int64_t k = 0; k < high; ++k) {
      for (int64_t j = 0; j < wide; ++j)
        twiddles_.Set(j / kSide * kSide * high + k * kSide + j % kSide,
                      RootOfUnity(k * j, high * wide));
    }
  }

  int64_t block() const override { return 1; }
  int64_t scratch_size() const override { return 2 * Tile() + CeilDiv(high_, kSide) * Middle(); }

  void Run(Rows<T> from, Rows<T> to, int64_t /*rows*/, bool forward, T* scratch) const override {
    T* const middle = scratch + 2 * Tile();
    for (int64_t j = 0; j < wide_; j += kSide)
      Columns(from.data, j, forward, scratch, middle, to.data + 2 * j * high_);
    for (int64_t k = 0; k < high_; k += kSide) {
      const T* tile = across_.Run(middle + k / kSide * Middle(), scratch, forward);
      for (int64_t j = 0; j < wide_; ++j, tile += kElement) {
        Fetch(from[1] + 2 * k * wide_ + j * kElement);
        StorePairs({Get(tile), Get(tile + kSide)}, to.data + 2 * (j * high_ + k), high_ - k);
      }
    }
  }

 private:
  static constexpr int64_t kSide = kLanesOf<T>, kElement = 2 * kSide;

  // The spare elements keep tiles off each other's cache sets.
  int64_t Tile() const { return (RoundUp(std::max(high_, wide_), kSide) + 3) * kElement; }
  int64_t Middle() const { return (RoundUp(wide_, kSide) + 1) * kElement; }

  // The processor does not foresee strided reads and writes. So the first step fetches the result's
  // memory in order, and the second the next signal.
  static void Fetch(const T* element) {
    for (size_t i = 0; i < kElement; i += 64 / sizeof(T)) __builtin_prefetch(element + i, 0, 2);
  }

  // Transforms a vector's worth from `first` on, and leaves them in the tiles of the rows.
  void Columns(const T* x, int64_t first, bool forward, T* scratch, T* middle,
               const T* result) const {
    for (int64_t i = 0; i < high_; ++i) {
      const Wave<T> row = LoadPairs(x + 2 * (i * wide_ + first), wide_ - first);
      Put(row.re, scratch + i * kElement);
      Put(row.im, scratch + i * kElement + kSide);
    }
    T* const tile = down_.Run(scratch, scratch + Tile(), forward);
    for (int64_t k = 0; k < high_; ++k) {
      Fetch(result + k * kElement);
      T* const at = tile + k * kElement;
      const Wave<T> turned =
          Wave<T>{Get(at), Get(at + kSide)} * twiddles_.At(first * high_ + k * kSide, forward);
      Put(turned.re, at);
      Put(turned.im, at + kSide);
    }
    std::fill(tile + high_ * kElement, tile + RoundUp(high_, kSide) * kElement, T{0});
    for (int64_t k = 0; k < high_; k += kSide) {
      for (const int64_t part : {int64_t{0}, kSide}) {
        Transpose(tile + k * kElement + part, kElement, kSide, kSide,
                  middle + k / kSide * Middle() + first * kElement + part, kElement);
      }
    }
  }

  int64_t high_, wide_;
  Passes<T> down_, across_;
  Factors<T> twiddles_;
};

template <typename T>
class Bluestein final : public Transform<T> {
 public:
  Bluestein(int64_t size, int64_t rows)
      : size_(size),
        padded_(Padded(2 * size - 1)),
        inner_(TransformFor<T>(padded_, rows)),
        chirp_(size),
        filter_(padded_) {
    std::vector<std::complex<double>> filter(padded_);
    for (int64_t i = 0, square = 0; i < size; square = (square + 2 * i + 1) % (2 * size), ++i) {
      const std::complex<double> root = RootOfUnity(square, 2 * size);
      chirp_.Set(i, root);
      filter[i] = filter[(padded_ - i) % padded_] = std::conj(root) / static_cast<double>(padded_);
    }
    const std::unique_ptr<const Transform<double>> exact = TransformFor<double>(padded_, 1);
    std::vector<double> scratch(exact->scratch_size());
    const Rows<double> pairs = {reinterpret_cast<double*>(filter.data()), 0};
    exact->Run(pairs, pairs, 1, true, scratch.data());
    for (int64_t i = 0; i < padded_; ++i) filter_.Set(i, filter[i]);
  }

  int64_t block() const override { return inner_->block(); }
  int64_t scratch_size() const override { return inner_->scratch_size() + block() * 2 * padded_; }

  void Run(Rows<T> from, Rows<T> to, int64_t rows, bool forward, T* scratch) const override {
    const Rows<T> work = {scratch + inner_->scratch_size(), 2 * padded_};
    for (int64_t i = 0; i < rows; ++i) {
      chirp_.Multiply(from[i], work[i], size_, forward);
      std::fill(work[i] + 2 * size_, work[i + 1], T{0});
    }
    inner_->Run(work, work, rows, true, scratch);
    for (int64_t i = 0; i < rows; ++i) filter_.Multiply(work[i], work[i], padded_, forward);
    inner_->Run(work, work, rows, false, scratch);
    for (int64_t i = 0; i < rows; ++i) chirp_.Multiply(work[i], to[i], size_, forward);
  }

 private:
  // A power of two, or 3 or 5 times one.
  static int64_t Padded(int64_t least) {
    const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)));
    return power / 8 * 5 >= least ? power / 8 * 5 : power / 4 * 3 >= least ? power / 4 * 3 : power;
  }

  int64_t size_, padded_;
  std::unique_ptr<const Transform<T>> inner_;
  Factors<T> chirp_, filter_;
};

template <typename T>
std::unique_ptr<const Transform<T>> TransformFor(int64_t size, int64_t rows) {
  constexpr int64_t kSide = kLanesOf<T>;
  // Beyond this, the tiles of whole rows are far from fitting the first cache.
  constexpr int64_t kLongestAcross = 1000;
  if (size > 1 && Radices(size).back() > kGreatestRadix)
    return std::make_unique<Bluestein<T>>(size, rows);
  // The split that leaves the fewest lanes empty, and of those the squarest.
  const auto work = [&](int64_t high) {
    return RoundUp(high, kSide) * (size / high) + RoundUp(size / high, kSide) * high;
  };
  int64_t best = 1;
  for (int64_t high = 2; high * high <= size; ++high) {
    if (size % high == 0 && work(high) <= work(best)) best = high;
  }
  if (size <= kLongestAcross && RoundUp(rows, kSide) * size <= rows * work(best))
    return std::make_unique<AcrossRows<T>>(size);
  return std::make_unique<FourStep<T>>(best, size / best);
}

template <typename T>
class Plan {
 public:
  explicit Plan(const Dft& dft)
      : dft_(dft),
        halves_(dft.real && dft.size % 2 == 0),
        length_(halves_ ? dft.size / 2 : dft.size),
        transform_(TransformFor<T>(length_, dft.rows)),
        turns_(halves_ ? length_ : 0) {
    for (int64_t k = 0; halves_ && k < length_; ++k)
      turns_.Set(k, RootOfUnity(k, dft.size) * std::complex<double>(0, -1));
  }

  int64_t block() const { return transform_->block(); }
  size_t scratch_bytes() const {
    return sizeof(T) * (transform_->scratch_size() + (dft_.real ? block() * 2 * length_ : 0));
  }

  void Run(const RunContext& context, int64_t task) const {
    const int64_t first = task * block(), rows = std::min(block(), dft_.rows - first);
    const auto operand = [&](size_t index, bool is_signal) -> Rows<T> {
      const int64_t pitch = !dft_.real  ? 2 * dft_.size
                            : is_signal ? dft_.size
                                        : dft_.size / 2 * 2 + 2;
      return {context.operand<T>(index) + first * pitch, pitch};
    };
    const Rows<T> from = operand(0, dft_.forward), to = operand(1, !dft_.forward);
    T* const scratch = reinterpret_cast<T*>(context.scratch);
    if (!dft_.real) return transform_->Run(from, to, rows, dft_.forward, scratch);
    const Rows<T> work = {scratch + transform_->scratch_size(), 2 * length_};
    const bool reads = halves_ && dft_.forward, writes = halves_ && !dft_.forward;
    for (int64_t i = 0; i < rows && !reads; ++i) Before(from[i], work[i]);
    transform_->Run(reads ? from : work, writes ? to : work, rows, dft_.forward, scratch);
    for (int64_t i = 0; i < rows && !writes; ++i) After(work[i], to[i]);
  }

 private:
  // Makes the complex row to transform.
  void Before(const T* from, T* pairs) const {
    const int64_t size = dft_.size;
    if (halves_) {
      Untangle(from, pairs);
      pairs[0] = from[0] + from[size];
      pairs[1] = from[0] - from[size];
    } else if (dft_.forward) {
#pragma omp simd
      for (int64_t i = 0; i < size; ++i) {
        pairs[2 * i] = from[i];
        pairs[2 * i + 1] = 0;
      }
    } else {
      // Only the real part will be kept, in which a frequency counts as much as its mirror image.
      std::transform(from, from + size + 1, pairs, [](T value) { return 2 * value; });
      std::fill(pairs + size + 1, pairs + 2 * size, T{0});
      pairs[0] = from[0];
      pairs[1] = 0;
    }
  }

  void After(const T* pairs, T* to) const {
    const int64_t size = dft_.size;
    if (halves_) {
      Untangle(pairs, to);
      to[0] = pairs[0] + pairs[1];
      to[size] = pairs[0] - pairs[1];
      to[1] = to[size + 1] = 0;
    } else if (dft_.forward) {
      std::copy_n(pairs, size + 1, to);
      to[1] = 0;
    } else {
#pragma omp simd
      for (int64_t i = 0; i < size; ++i) to[i] = pairs[2 * i];
    }
  }

  // Between the spectrum of a real signal, and that of its pairs of neighbours, but for the ends.
  void Untangle(const T* from, T* to) const {
    constexpr int64_t kSide = kLanesOf<T>;
    const TagOf<T> tag;
    const VecOf<T> scale = All<T>(dft_.forward ? 0.5 : 1);
    const int64_t count = std::min(kSide, length_ - 1);
    for (int64_t next = 1; next < length_; next += kSide) {
      const int64_t k = std::min(next, length_ - count);
      const Wave<T> a = LoadPairs(from + 2 * k, count);
      Wave<T> b = LoadPairs(from + 2 * (length_ - k - count + 1), count).Conjugate();
      b = {hn::Reverse(tag, b.re), hn::Reverse(tag, b.im)};
      if (count < kSide)
        b = {hn::SlideDownLanes(tag, b.re, kSide - count),
             hn::SlideDownLanes(tag, b.im, kSide - count)};
      const Wave<T> y = a + b + (a - b) * turns_.At(k, dft_.forward);
      StorePairs({hn::Mul(y.re, scale), hn::Mul(y.im, scale)}, to + 2 * k, count);
    }
  }

  Dft dft_;
  bool halves_;
  int64_t length_;  // Of the complex transform.
  std::unique_ptr<const Transform<T>> transform_;
  Factors<T> turns_;
};

template <typename T>
Tasks TasksOf(const Dft& dft) {
  const auto plan = std::make_shared<const Plan<T>>(dft);
  const auto elements = static_cast<double>(plan->block() * dft.size);
  return {CeilDiv(dft.rows, plan->block()), 4 * elements * std::log2(dft.size + 1) / kLanesOf<T>,
          plan->scratch_bytes(),
          [plan](const RunContext& context, int64_t task) { plan->Run(context, task); }};
}

}  // namespace

KernelPtr DftOfTarget(const Dft& dft, const Threads& threads) {
  return PrepareTasks(TargetInfo{HWY_TARGET}.KernelName("dft"),
                      dft.dtype == DType::kFloat32 ? TasksOf<float>(dft) : TasksOf<double>(dft),
                      threads);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(DftOfTarget);

KernelPtr PrepareDft(const Dft& dft, const Threads& threads) {
  return HWY_DYNAMIC_DISPATCH(DftOfTarget)(dft, threads);
}

}  // namespace isotrace::kernels
#endif
