#include "isotrace/kernels/simd/linalg/bidiagonal.h"

#include <algorithm>
#include <cmath>

namespace isotrace::kernels {
namespace {

// Beside elements of about 1 this is nothing, and its fourth power is still a normal number.
constexpr double kTiny = 1e-40;

// Takes (f, g) to (length, 0).
Rotation Zeroing(double f, double g, double& length) {
  const double square = f * f + g * g;
  if (square < 1e-290) {
    length = f;
    return {1, 0};
  }
  // The root and the quotient do not wait for each other.
  length = std::sqrt(square);
  const double inverse = 1 / square;
  return {f * inverse * length, g * inverse * length};
}

// The lesser singular value of [f g; 0 h], as their product over the greater.
double Lesser(double f, double g, double h) {
  const double sum = std::abs(f) + std::abs(h), gap = std::abs(f) - std::abs(h);
  return 2 * std::abs(f * h) / (std::sqrt(sum * sum + g * g) + std::sqrt(gap * gap + g * g));
}

}  // namespace

bool Bidiagonal::Splits(int64_t i) {
  if (std::abs(e_[i]) <= std::max(epsilon_ * (std::abs(d_[i]) + std::abs(d_[i + 1])), kTiny))
    e_[i] = 0;
  return e_[i] == 0;
}

Bidiagonal::Sweep Bidiagonal::Step(Rotation* of_rows, Rotation* of_columns) {
  while (last_ > 0 && Splits(last_ - 1)) --last_;
  if (last_ == 0) return {0, 0};
  int64_t first = last_;
  double least = std::abs(d_[last_]), greatest = least;
  for (; first > 0 && !Splits(first - 1); --first) {
    least = std::min(least, std::abs(d_[first - 1]));
    greatest = std::max({greatest, std::abs(d_[first - 1]), std::abs(e_[first - 1])});
  }
  // A shift cannot pass an element that is nearly 0.
  if (least <= greatest * 1e-14) {
    ChaseWithoutShift(first, of_rows, of_columns);
  } else {
    Chase(first, Lesser(d_[last_ - 1], e_[last_ - 1], d_[last_]), of_rows, of_columns);
  }
  return {first, last_};
}

// Golub and Kahan's step.
void Bidiagonal::Chase(int64_t first, double shift, Rotation* of_rows, Rotation* of_columns) {
  double d = d_[first], e = e_[first], unused = 0;
  double f = (std::abs(d) - shift) * (std::abs(d) + shift) / d, g = e;
  for (int64_t i = first; i < last_; ++i) {
    const auto [c, s] = *of_columns++ = Zeroing(f, g, i > first ? e_[i - 1] : unused);
    const double upper = c * e - s * d, lower = c * d_[i + 1];
    const auto [cosine, sine] = *of_rows++ = Zeroing(c * d + s * e, s * d_[i + 1], d_[i]);
    f = cosine * upper + sine * lower;
    d = cosine * lower - sine * upper;
    const double next = i + 1 < last_ ? e_[i + 1] : 0;
    g = sine * next;
    e = cosine * next;
  }
  d_[last_] = d;
  e_[last_ - 1] = f;
}

// Demmel and Kahan's, which subtracts nothing.
void Bidiagonal::ChaseWithoutShift(int64_t first, Rotation* of_rows, Rotation* of_columns) {
  Rotation column = {1, 0}, row = {1, 0};
  for (int64_t i = first; i < last_; ++i) {
    double length = 0;
    column = *of_columns++ = Zeroing(d_[i] * column.cosine, e_[i], length);
    if (i > first) e_[i - 1] = row.sine * length;
    row = *of_rows++ = Zeroing(row.cosine * length, d_[i + 1] * column.sine, d_[i]);
  }
  const double rest = d_[last_] * column.cosine;
  d_[last_] = rest * row.cosine;
  e_[last_ - 1] = rest * row.sine;
}

}  // namespace isotrace::kernels
