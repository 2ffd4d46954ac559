// Numbers that carry their derivatives, exactly and to any mix of kMaxOrder directions.
#ifndef ISOTRACE_TESTS_NESTING_JET_H_
#define ISOTRACE_TESTS_NESTING_JET_H_

#include <array>
#include <cstddef>

#include "isotrace/tests/nesting/nesting.h"

namespace isotrace::nesting {

// A polynomial in infinitesimals whose squares are 0, one for each enclosing derivative. The bits
// of a part's index say which of them it is the coefficient of.
struct Jet {
  static constexpr size_t kParts = size_t{1} << kMaxOrder;

  double value() const { return parts[0]; }

  friend Jet operator+(Jet a, const Jet& b) {
    for (size_t i = 0; i < kParts; ++i) a.parts[i] += b.parts[i];
    return a;
  }
  friend Jet operator*(Jet a, double factor) {
    for (double& part : a.parts) part *= factor;
    return a;
  }
  friend Jet operator-(const Jet& a, const Jet& b) { return a + b * -1; }
  friend Jet operator*(const Jet& a, const Jet& b) {
    Jet product;
    for (size_t i = 0; i < kParts; ++i) {
      if (a.parts[i] == 0) continue;
      for (size_t j = 0; j < kParts; ++j) {
        if ((i & j) == 0) product.parts[i | j] += a.parts[i] * b.parts[j];
      }
    }
    return product;
  }

  // f of this number, from f and its derivatives at the value: Taylor's series ends there.
  Jet Through(const std::array<double, kMaxOrder + 1>& derivatives) const {
    const Jet small = *this - Jet{{value()}};
    Jet sum{{derivatives[kMaxOrder]}};
    for (int n = kMaxOrder; n > 0; --n) sum = sum * small * (1.0 / n) + Jet{{derivatives[n - 1]}};
    return sum;
  }

  static Jet Infinitesimal(int64_t level) {
    Jet unit;
    unit.parts[size_t{1} << level] = 1;
    return unit;
  }
  // The coefficient of that infinitesimal.
  Jet Derivative(int64_t level) const {
    const size_t bit = size_t{1} << level;
    Jet derivative;
    for (size_t i = 0; i < kParts; ++i) derivative.parts[i] = (i & bit) == 0 ? parts[i | bit] : 0;
    return derivative;
  }

  std::array<double, kParts> parts = {};
};

}  // namespace isotrace::nesting

#endif  // ISOTRACE_TESTS_NESTING_JET_H_
