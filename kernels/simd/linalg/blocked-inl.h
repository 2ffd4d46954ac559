// Recursive elimination, which leaves nearly all its work to products. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_LINALG_BLOCKED_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_LINALG_BLOCKED_INL_H_
#undef ISOTRACE_KERNELS_SIMD_LINALG_BLOCKED_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_LINALG_BLOCKED_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "hwy/highway.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/run_context.h"
#include "isotrace/kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

// Part of a matrix. Where one is written, its columns are whole vectors, into padding if need be.
template <typename T>
struct Block {
  // With an odd number of cache lines, a column uses every set of the cache.
  static int64_t PitchFor(int64_t columns) {
    constexpr int64_t kLine = kAlignment / sizeof(T);
    return (CeilDiv(columns, kLine) | 1) * kLine;
  }

  T& operator()(int64_t i, int64_t j) const { return data[i * pitch + j * step]; }
  Block From(int64_t i, int64_t j) const { return {&(*this)(i, j), pitch, step}; }
  Block Transposed() const { return {data, step, pitch}; }

  void Fill(const T* dense, int64_t rows, int64_t columns) const {
    for (int64_t i = 0; i < rows; ++i) {
      Put(All(T{0}), &(*this)(i, (columns - 1) / kLanesOf<T> * kLanesOf<T>));
      std::copy_n(dense + i * columns, columns, &(*this)(i, 0));
    }
  }
  void CopyTo(T* dense, int64_t rows, int64_t columns) const {
    for (int64_t i = 0; i < rows; ++i) std::copy_n(&(*this)(i, 0), columns, dense + i * columns);
  }

  T* data;
  int64_t pitch, step = 1;
};

template <typename T>
class Blocked {
 public:
  explicit Blocked(const Threads& threads) : threads_(threads) {}

  // b = inverse(a) * b, for a lower triangle of `size`.
  void Substitute(Block<T> a, Block<T> b, int64_t size, int64_t columns, bool unit) const {
    const auto cycles = static_cast<double>(size * size * columns) / (2 * kSide);
    const int64_t strips = CeilDiv(columns, kStrip);
    if (const int shares = threads_.SharesFor(cycles); shares > 1 && strips >= shares) {
      return threads_.ParallelFor(shares, strips, [&](int64_t begin, int64_t end, int /*share*/) {
        const auto stop_check = [&] { threads_.ThrowIfStopped(); };
        const Threads one(1, stop_check);
        Blocked(one).Substitute(a, b.From(0, begin * kStrip), size,
                                std::min(columns, end * kStrip) - begin * kStrip, unit);
      });
    }
    if (size <= kLeaf) return SubstituteLeaf(a, b, size, columns, unit);
    const int64_t half = HalfOf(size);
    Substitute(a, b, half, columns, unit);
    Update({b.From(half, 0), a.From(half, 0), b, size - half, half, columns});
    Substitute(a.From(half, half), b.From(half, 0), size - half, columns, unit);
  }

  // An upper triangle is a lower one with its rows and columns reversed.
  void SubstituteBack(Block<T> a, Block<T> b, int64_t size, int64_t columns, bool unit) const {
    Substitute({&a(size - 1, size - 1), -a.pitch, -a.step}, {&b(size - 1, 0), -b.pitch}, size,
               columns, unit);
  }

  // Turns the upper triangle into u, where a = u' u. Gives the step that failed, or 0.
  int64_t Cholesky(Block<T> a, int64_t size) const {
    if (size <= kSide) return CholeskyLeaf(a, size);
    const int64_t half = HalfOf(size), rest = size - half;
    if (const int64_t info = Cholesky(a, half)) return info;
    const Block<T> right = a.From(0, half);
    Substitute(a.Transposed(), right, half, rest, false);
    Update({a.From(half, half), right.Transposed(), right, rest, half, rest, true});
    const int64_t info = Cholesky(a.From(half, half), rest);
    return info == 0 ? 0 : half + info;
  }

  struct Lu {
    Block<T> a;
    int64_t rows, columns;
    int32_t* pivots;
    int32_t info = 0;
  };

  // Factors the columns in [first, last), and exchanges whole rows.
  void Factor(Lu& lu, int64_t first, int64_t last) const {
    if (last - first <= kSide) return FactorLeaf(lu, first, last);
    const int64_t middle = first + HalfOf(last - first), done = std::min(middle, lu.rows) - first;
    Factor(lu, first, middle);
    const Block<T> right = lu.a.From(first, middle);
    Substitute(lu.a.From(first, first), right, done, last - middle, true);
    if (middle >= lu.rows) return;
    Update({lu.a.From(middle, middle), lu.a.From(middle, first), right, lu.rows - middle, done,
            last - middle});
    Factor(lu, middle, last);
  }

 private:
  using V = VecOf<T>;
  static constexpr int64_t kSide = kLanesOf<T>, kLeaf = 16, kRows = 6;
  static constexpr int64_t kStrip = kPanelVectors * kSide;

  static int64_t HalfOf(int64_t size) { return RoundUp(size / 2, kSide); }

  // c -= a * b.
  struct Product {
    Block<T> c, a, b;
    int64_t rows, depth, columns;
    bool upper = false;  // What is below the diagonal may be left out.
  };

  void Update(const Product& p) const {
    constexpr int64_t kBand = 8 * kRows;
    const int64_t bands = CeilDiv(p.rows, kBand);
    const auto cycles = static_cast<double>(p.rows * p.depth * p.columns) / (2 * kSide);
    const auto band = [&](int64_t index, int /*share*/) {
      UpdateRows(p, index * kBand, std::min(p.rows, (index + 1) * kBand));
    };
    threads_.BalancedFor(threads_.SharesFor(cycles / 2), bands, band);
  }

  static void UpdateRows(const Product& p, int64_t first, int64_t last) {
    // A strip of b of this depth stays in the first cache.
    constexpr int64_t kDepth = 96;
    const int64_t depth = EvenBlock(p.depth, kDepth), columns = RoundUp(p.columns, kSide);
    for (int64_t k = 0; k < p.depth; k += depth) {
      for (int64_t j = p.upper ? first / kSide * kSide : 0; j < columns;) {
        const int64_t left = columns - j;
        const int64_t wide = left >= kStrip ? kStrip : left >= 2 * kSide ? 2 * kSide : kSide;
        const auto tile = wide == kStrip ? Tile<kPanelVectors> : wide == kSide ? Tile<1> : Tile<2>;
        for (int64_t i = first; i < last; i += kRows) {
          tile(p.c.From(i, j), p.a.From(i, k), p.b.From(k, j), std::min(kRows, last - i),
               std::min(depth, p.depth - k));
        }
        j += wide;
      }
    }
  }

  template <int kVectors>
  static void Tile(Block<T> c, Block<T> a, Block<T> b, int64_t rows, int64_t depth) {
    std::array<std::array<V, kVectors>, kRows> sums;
    std::array<const T*, kRows> left;
    ISOTRACE_UNROLL
    for (int64_t i = 0; i < kRows; ++i) {
      left[i] = &a(std::min(i, rows - 1), 0);
      ISOTRACE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[i][v] = All(T{0});
    }
    for (int64_t k = 0; k < depth; ++k) {
      std::array<V, kVectors> row;
      ISOTRACE_UNROLL
      for (int v = 0; v < kVectors; ++v) row[v] = Get(b.data + k * b.pitch + v * kSide);
      ISOTRACE_UNROLL
      for (int64_t i = 0; i < kRows; ++i) {
        const V factor = All(left[i][k * a.step]);
        ISOTRACE_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::MulAdd(factor, row[v], sums[i][v]);
      }
    }
    ISOTRACE_UNROLL
    for (int64_t i = 0; i < kRows; ++i) {
      if (i >= rows) break;
      T* const out = c.data + i * c.pitch;
      ISOTRACE_UNROLL
      for (int v = 0; v < kVectors; ++v)
        Put(hn::Sub(Get(out + v * kSide), sums[i][v]), out + v * kSide);
    }
  }

  static void SubstituteLeaf(Block<T> a, Block<T> b, int64_t size, int64_t columns, bool unit) {
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = 0; j < columns; j += kSide) {
        V x = Get(&b(i, j));
        for (int64_t k = 0; k < i; ++k) x = hn::NegMulAdd(All(a(i, k)), Get(&b(k, j)), x);
        Put(unit ? x : hn::Div(x, All(a(i, i))), &b(i, j));
      }
    }
  }

  static int64_t CholeskyLeaf(Block<T> a, int64_t size) {
    for (int64_t j = 0; j < size; ++j) {
      if (!(a(j, j) > 0)) return j + 1;
      const V row = hn::Div(Get(&a(j, 0)), All(std::sqrt(a(j, j))));
      Put(row, &a(j, 0));
      for (int64_t i = j + 1; i < size; ++i)
        Put(hn::NegMulAdd(All(a(j, i)), row, Get(&a(i, 0))), &a(i, 0));
    }
    return 0;
  }

  static void FactorLeaf(Lu& lu, int64_t first, int64_t last) {
    const Block<T> a = {lu.a.data, lu.a.pitch};
    const int64_t rows = lu.rows;
    const V lanes = hn::Iota(TagOf<T>(), 0);
    for (int64_t j = first; j < std::min(last, rows); ++j) {
      int64_t best = j;
      T largest = std::abs(a(j, j));
      for (int64_t i = j + 1; i < rows; ++i) {
        if (const T size = std::abs(a(i, j)); size > largest) [[unlikely]] {
          largest = size;
          best = i;
        }
      }
      lu.pivots[j] = static_cast<int32_t>(best + 1);
      for (int64_t k = 0; k < lu.columns && best != j; k += kSide) {
        const V own = Get(&a(j, k));
        Put(Get(&a(best, k)), &a(j, k));
        Put(own, &a(best, k));
      }
      if (largest == 0 && lu.info == 0) lu.info = static_cast<int32_t>(j + 1);
      const T pivot = largest == 0 ? 1 : a(j, j);
      const V top = Get(&a(j, first)), lane = All(static_cast<T>(j - first));
      const auto after = hn::Gt(lanes, lane), at = hn::Eq(lanes, lane);
      for (int64_t i = j + 1; i < rows; ++i) {
        const V factor = All(a(i, j) / pivot), row = Get(&a(i, first));
        Put(hn::IfThenElse(after, hn::NegMulAdd(factor, top, row), hn::IfThenElse(at, factor, row)),
            &a(i, first));
      }
    }
  }

  const Threads& threads_;
};

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_LINALG_BLOCKED_INL_H_
