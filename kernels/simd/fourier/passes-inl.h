// Stockham's FFT, of one signal in each lane. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_FOURIER_PASSES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_FOURIER_PASSES_INL_H_
#undef ISOTRACE_KERNELS_SIMD_FOURIER_PASSES_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_FOURIER_PASSES_INL_H_
#endif

#include <array>
#include <complex>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include "hwy/highway.h"
#include "isotrace/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

// Greater prime factors take Bluestein's method.
inline constexpr int64_t kGreatestRadix = 31;

// exp(-2 pi i * step / steps).
inline std::complex<double> RootOfUnity(int64_t step, int64_t steps) {
  return std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(step % steps) / static_cast<double>(steps));
}

// Empty for 1. Its last is above kGreatestRadix if a prime factor is.
inline std::vector<int64_t> Radices(int64_t size) {
  std::vector<int64_t> radices;
  for (const int64_t radix : {8, 4, 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31}) {
    // 4 * 4 is quicker than 8 * 2.
    while (size % radix == 0 && (radix != 8 || size % 16 != 0 || size % 32 == 0)) {
      radices.push_back(radix);
      size /= radix;
    }
  }
  if (size > 1) radices.push_back(size);
  return radices;
}

template <typename T>
struct Wave {
  HWY_INLINE Wave operator+(Wave b) const { return {hn::Add(re, b.re), hn::Add(im, b.im)}; }
  HWY_INLINE Wave operator-(Wave b) const { return {hn::Sub(re, b.re), hn::Sub(im, b.im)}; }
  HWY_INLINE Wave operator*(Wave b) const {
    return {hn::NegMulAdd(im, b.im, hn::Mul(re, b.re)), hn::MulAdd(im, b.re, hn::Mul(re, b.im))};
  }
  HWY_INLINE Wave PlusTimes(Wave b, T factor) const {
    return {hn::MulAdd(b.re, All(factor), re), hn::MulAdd(b.im, All(factor), im)};
  }
  HWY_INLINE Wave Conjugate() const { return {re, hn::Neg(im)}; }
  // Times -i.
  HWY_INLINE Wave Turned() const { return {im, hn::Neg(re)}; }

  // From and to memory that has a pair for each lane.
  static HWY_INLINE Wave OfPairs(const T* pairs) {
    Wave x;
    hn::LoadInterleaved2(TagOf<T>(), pairs, x.re, x.im);
    return x;
  }
  HWY_INLINE void ToPairs(T* pairs) const { hn::StoreInterleaved2(re, im, TagOf<T>(), pairs); }

  VecOf<T> re, im;
};

// An element of a tile is a vector of real parts and then one of imaginary parts.
template <typename T>
class Passes {
 public:
  static constexpr int64_t kElement = 2 * kLanesOf<T>;

  explicit Passes(int64_t size) : size_(size), radices_(Radices(size)) {
    for (const int64_t radix : radices_) {
      for (int64_t k = 0; k < radix; ++k) Add(RootOfUnity(k, radix));
      for (int64_t p = 0; p < size / radix; ++p) {
        for (int64_t k = 1; k < radix; ++k) Add(RootOfUnity(p * k, size));
      }
      size /= radix;
    }
  }

  int64_t tile_size() const { return size_ * kElement; }

  // Overwrites both tiles, and gives the one that has the result.
  T* Run(T* x, T* y, bool forward) const {
    // The backward transform is the forward one with the two parts exchanged.
    Pass pass = {.real = forward ? 0 : kLanesOf<T>, .groups = size_, .roots = table_.data()};
    for (const int64_t radix : radices_) {
      pass.radix = radix;
      pass.groups /= radix;
      (radix == 8   ? Apply<8>
       : radix == 4 ? Apply<4>
       : radix == 2 ? Apply<2>
       : radix == 3 ? Apply<3>
       : radix == 5 ? Apply<5>
                    : Apply<0>)(pass, x, y);
      pass.roots += 2 * (radix + pass.groups * (radix - 1));
      pass.stride *= radix;
      std::swap(x, y);
    }
    return x;
  }

 private:
  struct Pass {
    int64_t real;  // Where in an element that part is.
    int64_t radix = 0, groups, stride = kElement;
    const T* roots;  // Those of the radix, and then the twiddles of each group.
  };

  void Add(std::complex<double> root) {
    table_.insert(table_.end(), {static_cast<T>(root.real()), static_cast<T>(root.imag())});
  }

  static HWY_INLINE void Four(Wave<T>& a, Wave<T>& b, Wave<T>& c, Wave<T>& d) {
    const Wave<T> sum = a + c, gap = a - c, other_sum = b + d, other_gap = (b - d).Turned();
    a = sum + other_sum;
    b = gap + other_gap;
    c = sum - other_sum;
    d = gap - other_gap;
  }

  template <size_t kRoom>
  static HWY_INLINE void Butterfly(std::array<Wave<T>, kRoom>& a, int64_t radix, const T* roots) {
    if constexpr (kRoom == 2) {
      a = {a[0] + a[1], a[0] - a[1]};
    } else if constexpr (kRoom == 4) {
      Four(a[0], a[1], a[2], a[3]);
    } else if constexpr (kRoom == 8) {
      Four(a[0], a[2], a[4], a[6]);
      Four(a[1], a[3], a[5], a[7]);
      constexpr T kHalf = std::numbers::sqrt2_v<T> / 2;
      const Wave<T> one = a[3] + a[3].Turned(), two = a[5].Turned(), three = a[7].Turned() - a[7];
      a = {a[0] + a[1], a[2].PlusTimes(one, kHalf),  a[4] + two, a[6].PlusTimes(three, kHalf),
           a[0] - a[1], a[2].PlusTimes(one, -kHalf), a[4] - two, a[6].PlusTimes(three, -kHalf)};
    } else {
      // Frequencies k and radix - k share their sums.
      std::array<Wave<T>, kRoom / 2 + 1> sums, gaps;
      const Wave<T> first = a[0];
#pragma GCC unroll 2
      for (int64_t j = 1; j <= radix / 2; ++j) {
        sums[j] = a[j] + a[radix - j];
        gaps[j] = (a[radix - j] - a[j]).Turned();
        a[0] = a[0] + sums[j];
      }
#pragma GCC unroll 2
      for (int64_t k = 1; k <= radix / 2; ++k) {
        Wave<T> even = first, odd = {All(T{0}), All(T{0})};
#pragma GCC unroll 2
        for (int64_t j = 1, turn = k; j <= radix / 2; ++j) {
          even = even.PlusTimes(sums[j], roots[2 * turn]);
          odd = odd.PlusTimes(gaps[j], roots[2 * turn + 1]);
          turn += turn + k < radix ? k : k - radix;
        }
        a[k] = even + odd;
        a[radix - k] = even - odd;
      }
    }
  }

  // A `kRadix` of 0 stands for any odd one.
  template <int64_t kRadix>
  static void Apply(const Pass pass, const T* HWY_RESTRICT x, T* HWY_RESTRICT y) {
    const int64_t radix = kRadix == 0 ? pass.radix : kRadix, stride = pass.stride;
    const int64_t re = pass.real, im = kLanesOf<T> - re, apart = pass.groups * stride;
    const T* twiddles = pass.roots + 2 * radix;
    for (int64_t p = 0; p < pass.groups; ++p, twiddles += 2 * (radix - 1)) {
      for (int64_t q = 0; q < stride; q += kElement) {
        std::array<Wave<T>, kRadix == 0 ? kGreatestRadix : kRadix> a;
        const T* from = x + p * stride + q;
#pragma GCC unroll 8
        for (int64_t k = 0; k < radix; ++k)
          a[k] = {Get(from + k * apart + re), Get(from + k * apart + im)};
        Butterfly(a, radix, pass.roots);
        T* to = y + p * radix * stride + q;
#pragma GCC unroll 8
        for (int64_t k = 0; k < radix; ++k) {
          if (k > 0 && p > 0)
            a[k] = a[k] * Wave<T>{All(twiddles[2 * k - 2]), All(twiddles[2 * k - 1])};
          Put(a[k].re, to + k * stride + re);
          Put(a[k].im, to + k * stride + im);
        }
      }
    }
  }

  int64_t size_;
  std::vector<int64_t> radices_;
  std::vector<T> table_;
};

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_FOURIER_PASSES_INL_H_
