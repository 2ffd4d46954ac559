#include "isotrace/kernels/simd/conv/winograd_transforms.h"

#include <array>
#include <cstdint>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/conv/winograd_transforms.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/gemm/finish-inl.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, a, -a, b, -b and infinity. With ab = 1 the powers stay near
// 1, which keeps the rounding errors down.
constexpr float kB = std::numbers::sqrt2_v<float>;
constexpr float kA = kB / 2;
constexpr float kA2 = 0.5F;
constexpr float kB2 = 2;
// Lagrange's denominators, inverted. The output applies them, since it is transformed least often.
constexpr float kOverA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kOverB = 1 / (2 * kB2 * (kB2 - kA2));

using Line = std::array<Vec, kWinogradSide>;

// x + factor * y.
HWY_INLINE Vec Plus(Vec x, float factor, Vec y) { return hn::MulAdd(Splat(factor), y, x); }
HWY_INLINE Vec Minus(Vec x, float factor, Vec y) { return hn::NegMulAdd(Splat(factor), y, x); }

HWY_INLINE Line InputLine(const Line& d) {
  const Vec even_a = Minus(d[4], kB2, d[2]);
  const Vec odd_a = Minus(d[3], kB2, d[1]);
  const Vec even_b = Minus(d[4], kA2, d[2]);
  const Vec odd_b = Minus(d[3], kA2, d[1]);
  return {Minus(hn::Add(d[0], d[4]), kA2 + kB2, d[2]),
          Plus(even_a, kA, odd_a),
          Minus(even_a, kA, odd_a),
          Plus(even_b, kB, odd_b),
          Minus(even_b, kB, odd_b),
          Minus(hn::Add(d[1], d[5]), kA2 + kB2, d[3])};
}

HWY_INLINE Line FilterLine(Vec g0, Vec g1, Vec g2) {
  const Vec even_a = Plus(g0, kA2, g2);
  const Vec even_b = Plus(g0, kB2, g2);
  return {
      g0, Plus(even_a, kA, g1), Minus(even_a, kA, g1), Plus(even_b, kB, g1), Minus(even_b, kB, g1),
      g2};
}

HWY_INLINE std::array<Vec, kWinogradOutputs> OutputLine(const Line& m) {
  const Vec even_a = hn::Mul(hn::Add(m[1], m[2]), Splat(kOverA));
  const Vec odd_a = hn::Mul(hn::Sub(m[1], m[2]), Splat(kOverA * kA));
  const Vec even_b = hn::Add(m[3], m[4]);
  const Vec odd_b = hn::Sub(m[3], m[4]);
  return {Plus(hn::Add(m[0], even_a), kOverB, even_b), Plus(odd_a, kOverB * kB, odd_b),
          Plus(hn::Mul(even_a, Splat(kA2)), kOverB * kB2, even_b),
          Plus(Plus(m[5], kA2, odd_a), kOverB * kB * kB2, odd_b)};
}

HWY_INLINE bool Holds(int64_t size, int64_t position) {
  return static_cast<uint64_t>(position) < static_cast<uint64_t>(size);
}

template <bool kInside>
HWY_INLINE void TransformInputAt(const float* image, const ImageSquare s, float* points,
                                 int64_t point) {
  for (int64_t channel = 0; channel < s.pixel; channel += kLanes) {
    std::array<Line, kWinogradSide> rows;
    for (int64_t i = 0; i < kWinogradSide; ++i) {
      const bool has_row = kInside || Holds(s.height, s.y + i);
      const int64_t first = ((s.y + i) * s.width + s.x) * s.pixel + channel;
      Line pixels;
      ISOTRACE_UNROLL
      for (int64_t j = 0; j < kWinogradSide; ++j) {
        const bool held = kInside || (has_row && Holds(s.width, s.x + j));
        pixels[j] = held ? hn::LoadU(kTag, image + (first + j * s.pixel)) : Splat(0);
      }
      const Line line = InputLine(pixels);
      ISOTRACE_UNROLL
      for (int64_t j = 0; j < kWinogradSide; ++j) rows[j][i] = line[j];
    }
    for (int64_t j = 0; j < kWinogradSide; ++j) {
      const Line line = InputLine(rows[j]);
      ISOTRACE_UNROLL
      for (int64_t i = 0; i < kWinogradSide; ++i) {
        hn::StoreU(line[i], kTag, points + (i * kWinogradSide + j) * point + channel);
      }
    }
  }
}

void TransformInput(const float* image, const ImageSquare& s, float* points, int64_t point) {
  if (s.y >= 0 && s.x >= 0 && s.y + kWinogradSide <= s.height && s.x + kWinogradSide <= s.width) {
    TransformInputAt<true>(image, s, points, point);
  } else {
    TransformInputAt<false>(image, s, points, point);
  }
}

uint32_t FindBlanks(const float* image, const ImageSquare& s) {
  const auto is_blank = [&](int64_t i, int64_t j) HWY_ATTR {
    if (!Holds(s.height, s.y + i) || !Holds(s.width, s.x + j)) return true;
    const float* pixel = image + ((s.y + i) * s.width + s.x + j) * s.pixel;
    for (int64_t channel = 0; channel < s.pixel; channel += kLanes) {
      if (!hn::AllTrue(kTag, hn::Eq(hn::LoadU(kTag, pixel + channel), Splat(0)))) return false;
    }
    return true;
  };
  // Every window has one of the four pixels in the middle, so most squares are done with those.
  if (!is_blank(2, 2) && !is_blank(2, 3) && !is_blank(3, 2) && !is_blank(3, 3)) return 0;
  std::array<uint32_t, kWinogradSide> rows = {};
  for (int64_t i = 0; i < kWinogradSide; ++i) {
    for (int64_t j = 0; j < kWinogradSide; ++j) rows[i] |= uint32_t{is_blank(i, j)} << j;
  }
  uint32_t blanks = 0;
  for (int64_t i = 0; i < kWinogradOutputs; ++i) {
    const uint32_t columns = rows[i] & rows[i + 1] & rows[i + 2];
    blanks |= (columns & columns >> 1 & columns >> 2) << (i * kWinogradOutputs);
  }
  return blanks;
}

template <int kPointRow>
void TransformFilterRow(const float* weights, int64_t tap, int64_t count, float* points,
                        int64_t point) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const float* g = weights + i;
    std::array<Vec, 3> mixed;
    ISOTRACE_UNROLL
    for (int64_t j = 0; j < 3; ++j) {
      mixed[j] = FilterLine(hn::LoadU(kTag, g + j * tap), hn::LoadU(kTag, g + (3 + j) * tap),
                            hn::LoadU(kTag, g + (6 + j) * tap))[kPointRow];
    }
    const Line line = FilterLine(mixed[0], mixed[1], mixed[2]);
    ISOTRACE_UNROLL
    for (int64_t j = 0; j < kWinogradSide; ++j) hn::StoreU(line[j], kTag, points + j * point + i);
  }
}

void TransformFilter(int64_t point_row, const float* weights, int64_t tap, int64_t count,
                     float* points, int64_t point) {
  static constexpr std::array kRows = {&TransformFilterRow<0>, &TransformFilterRow<1>,
                                       &TransformFilterRow<2>, &TransformFilterRow<3>,
                                       &TransformFilterRow<4>, &TransformFilterRow<5>};
  kRows[point_row](weights, tap, count, points, point);
}

bool TransformOutput(const float* points, int64_t columns, uint32_t blanks, const Finish& finish,
                     const ImageSquare& square, float* image) {
  const ImageSquare s = square;
  // Stays 0 unless it meets an infinity or a NaN.
  Vec poison = Splat(0);
  for (int64_t column = 0; column < columns; column += kLanes) {
    std::array<Line, kWinogradOutputs> rows;
    for (int64_t j = 0; j < kWinogradSide; ++j) {
      Line line;
      ISOTRACE_UNROLL
      for (int64_t i = 0; i < kWinogradSide; ++i) {
        line[i] = hn::LoadU(kTag, points + (i * kWinogradSide + j) * columns + column);
      }
      const auto outputs = OutputLine(line);
      ISOTRACE_UNROLL
      for (int64_t i = 0; i < kWinogradOutputs; ++i) rows[i][j] = outputs[i];
    }
    const ChannelFinish channels(finish, column);
    for (int64_t i = 0; i < kWinogradOutputs && s.y + i < s.height; ++i) {
      const auto y = OutputLine(rows[i]);
      poison = hn::MulAdd(hn::Add(hn::Add(y[0], y[1]), hn::Add(y[2], y[3])), Splat(0), poison);
      ISOTRACE_UNROLL
      for (int64_t j = 0; j < kWinogradOutputs; ++j) {
        if (s.x + j >= s.width) break;
        const bool blank = (blanks >> (i * kWinogradOutputs + j) & 1) != 0;
        channels.Store(blank ? Splat(0) : y[j], image,
                       ((s.y + i) * s.width + s.x + j) * s.pixel + column);
      }
    }
  }
  return hn::AllFalse(kTag, hn::IsNaN(poison));
}

}  // namespace

WinogradRoutines WinogradRoutinesOfTarget() {
  return {TransformInput, TransformFilter, FindBlanks, TransformOutput};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(WinogradRoutinesOfTarget);

WinogradRoutines ChooseWinogradRoutines() {
  return HWY_DYNAMIC_DISPATCH(WinogradRoutinesOfTarget)();
}

}  // namespace isotrace::kernels
#endif
