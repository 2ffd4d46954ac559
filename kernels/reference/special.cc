#include "isotrace/kernels/reference/special.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "isotrace/ir/error.h"

namespace isotrace::reference {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::pi, std::numbers::sqrt2;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A term below this share of a sum no longer changes it.
constexpr double kNegligible = 0x1p-55;
// Where a result would take more steps than this, it is NaN.
constexpr int kMostSteps = 1 << 20;

// B(2), B(4) and so on.
constexpr std::array kBernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                   5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

bool IsPole(double x) { return x <= 0 && x == std::floor(x); }

double LogGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double Digamma(double x) {
  if (x == 0) return std::copysign(kInfinity, -x);
  if (x < 0) return IsPole(x) ? kNan : Digamma(1 - x) - pi / std::tan(pi * (x - std::round(x)));
  double total = 0;
  while (x < 10) total -= 1 / x++;
  double power = 1, order = 0;
  for (const double b : kBernoulli) total -= b * (power /= x * x) / (order += 2);
  return total + std::log(x) - 0.5 / x;
}

// Hurwitz's: the first terms, and the rest by Euler and Maclaurin's formula.
double Zeta(double s, double q) {
  if (s == 1) return kInfinity;
  if (!(s > 1) || std::isnan(q)) return kNan;
  if (IsPole(q)) return kInfinity;
  if (q < -kMostSteps || (q < 0 && s != std::floor(s))) return kNan;
  double total = 0;
  while (q < 12 + s) {
    const double term = std::pow(q++, -s);
    total += term;
    if (!std::isfinite(total) || (q > 1 && term <= kNegligible * std::abs(total))) return total;
  }
  double term = std::pow(q, -s), order = 0;
  if (term == 0 && std::isinf(q)) return 0;
  total += std::pow(q, 1 - s) / (s - 1) + term / 2;
  term *= s / q / 2;
  for (const double b : kBernoulli) {
    total += b * term;
    order += 2;
    term *= (s + order - 1) / q * (s + order) / q / ((order + 1) * (order + 2));
  }
  return total;
}

double Polygamma(double n, double x) {
  if (n < 0 || n != std::floor(n)) return kNan;
  if (n == 0) return Digamma(x);
  return (std::fmod(n, 2) == 1 ? 1 : -1) * std::tgamma(n + 1) * Zeta(n + 1, x);
}

// The regularised incomplete gamma functions: the lower, and the upper.
std::pair<double, double> IncompleteGamma(double a, double x) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || std::isinf(a)))) return {kNan, kNan};
  if (x == 0 || std::isinf(a)) return {0, 1};
  if (a == 0 || std::isinf(x)) return {1, 0};
  if (a > 1e7) {
    // Wilson and Hilferty's normal approximation is by now the more accurate.
    const double z = (std::cbrt(x / a) - 1 + 1 / (9 * a)) * std::sqrt(4.5 * a);
    return {std::erfc(-z) / 2, std::erfc(z) / 2};
  }
  const double scale = std::exp(a * std::log(x) - x - LogGamma(a + 1));
  if (x < a + 1) {
    double total = 1, term = 1;
    for (int k = 1; term > kNegligible * total; ++k) total += term *= x / (a + k);
    return {scale * total, 1 - scale * total};
  }
  // Lentz's evaluation of the continued fraction.
  double b = x + 1 - a, c = kInfinity, d = 1 / b, fraction = d;
  for (int k = 1; k < kMostSteps && scale > 0; ++k) {
    b += 2;
    d = 1 / (b + k * (a - k) * d);
    c = b + k * (a - k) / c;
    fraction *= c * d;
    if (std::abs(c * d - 1) < 16 * kNegligible) break;
  }
  return {1 - scale * a * fraction, scale * a * fraction};
}

double Erfcx(double x) {
  // The second factor restores what rounding the square has lost.
  if (!(x >= 25) && x > -27) return std::exp(x * x) * (1 + std::fma(x, x, -(x * x))) * std::erfc(x);
  if (x < 0) return kInfinity;
  double total = 1, term = 1;
  for (int k = 1; k < 16; k += 2) total += term *= -k / (2 * x * x);
  return total * inv_sqrtpi / x;
}

// For q in [0, 1]: Winitzki's estimate, and Newton's method on the logarithm.
double InverseErfc(double q) {
  if (q <= 0) return q == 0 ? kInfinity : kNan;
  constexpr double kShape = 0.147;
  const double logarithm = std::log(q * (2 - q)), t = 2 / (pi * kShape) + logarithm / 2;
  double x = std::sqrt(std::max(std::sqrt(t * t - logarithm / kShape) - t, 0.0));
  for (int step = 0; step < 4; ++step) {
    const double scaled = Erfcx(x);
    x += (std::log(scaled) - x * x - std::log(q)) * scaled / (2 * inv_sqrtpi);
  }
  return x;
}

double InverseErf(double y) {
  if (!(std::abs(y) < 0.5)) return std::copysign(InverseErfc(1 - std::abs(y)), y);
  double x = y * (1 + pi / 12 * y * y) / (2 * inv_sqrtpi);
  for (int step = 0; step < 3; ++step) x -= (std::erf(x) - y) * std::exp(x * x) / (2 * inv_sqrtpi);
  return x;
}

double Ndtri(double p) { return sqrt2 * (p < 0.25 ? -InverseErfc(2 * p) : InverseErf(2 * p - 1)); }

// I(order, x) / exp(|x|), for an order of 0 or 1.
double ScaledBesselI(int order, double x) {
  const double size = std::abs(x);
  double total = 1, term = 1;
  if (size < 20) {
    for (int k = 1; term > kNegligible * total; ++k) total += term *= x * x / (4 * k * (k + order));
    return total * std::exp(-size) * (order == 0 ? 1 : x / 2);
  }
  for (int k = 1; k < 32; ++k)
    total += term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
  return total / std::sqrt(2 * pi * size) * (order == 1 && x < 0 ? -1 : 1);
}

double BesselI(int order, double x) {
  const double root = std::exp(std::abs(x) / 2);
  return ScaledBesselI(order, x) * root * root;
}

// K(order, x) * exp(x). The trapezoid rule converges on its integral geometrically.
double ScaledBesselK(double order, double x) {
  if (!(x > 0)) return x == 0 ? kInfinity : kNan;
  if (std::isinf(x)) return 0;
  const double step = std::min(0.2, 0.5 / std::sqrt(x));
  double total = 0.5, term = 1;
  for (int k = 1; term > kNegligible * total; ++k) {
    const double half = std::sinh(k * step / 2), decay = -2 * (x * half) * half;
    total += term = (std::exp(decay + order * k * step) + std::exp(decay - order * k * step)) / 2;
  }
  return total * step;
}

// Ai and its derivative.
std::pair<double, double> Airy(double x) {
  const double size = std::abs(x), zeta = 2 * size * std::sqrt(size) / 3;
  if (x > 2 && std::isfinite(x)) {
    const double factor = std::exp(-zeta) / (pi * std::numbers::sqrt3);
    return {factor * std::sqrt(x) * ScaledBesselK(1.0 / 3, zeta),
            -factor * x * ScaledBesselK(2.0 / 3, zeta)};
  }
  double value = 0, slope = 0;
  if (size <= 7) {
    // The two series that solve y'' = x y, from Ai(0) and Ai'(0).
    double even = 0.355028053887817239, odd = -0.258819403792806798;
    for (int n = 0; n < 105; n += 3) {
      value += even + odd * x;
      slope += even * x * x / (n + 2) + odd * (n + 1);
      even *= x * x * x / ((n + 2) * (n + 3));
      odd *= x * x * x / ((n + 3) * (n + 4));
    }
    return {value, slope};
  }
  double term = 1;
  for (int k = 0; k < 24; ++k) {
    const double phase = zeta - pi / 4 - k * pi / 2;
    value += term * std::cos(phase);
    slope += term * std::sin(phase) * (1 + 6 * k) / (1 - 6 * k);
    term *= (6 * k + 1) * (6 * k + 5) / (72 * (k + 1) * zeta);
  }
  const double root = std::sqrt(std::sqrt(size));
  return {value * inv_sqrtpi / root, slope * inv_sqrtpi * root};
}

// p(k + 1) = (a * x + b) * p(k) - c * p(k - 1).
struct Recurrence {
  double a, b, c;
};

// Differentiating the recurrence gives one for each derivative, in terms of the one before.
template <Recurrence (*kStep)(double k)>
double Polynomial(const std::array<double, 3>& operands) {
  constexpr int kOrders = 9;
  const auto [x, degree, times] = operands;
  if (degree <= -1) return 0;
  if (!(degree < kMostSteps && times >= 0 && times < kOrders)) return kNan;
  const auto order = static_cast<int>(times);
  std::array<double, kOrders> now = {1}, before = {};
  for (int k = 0; k < static_cast<int>(degree); ++k) {
    const auto [a, b, c] = kStep(k);
    for (int d = order; d >= 0; --d) {
      const double next = (a * x + b) * now[d] - c * before[d] + (d > 0 ? d * a * now[d - 1] : 0);
      before[d] = std::exchange(now[d], next);
    }
  }
  return now[order];
}

// The four kinds differ only in p(1).
template <int kSlope, int kOffset>
Recurrence Chebyshev(double k) {
  return k == 0 ? Recurrence{kSlope, kOffset, 0} : Recurrence{2, 0, 1};
}
template <int kScale>
Recurrence Hermite(double k) {
  return {kScale, 0, kScale * k};
}
Recurrence Laguerre(double k) { return {-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)}; }
Recurrence Legendre(double k) { return {(2 * k + 1) / (k + 1), 0, k / (k + 1)}; }

using X = const std::array<double, 3>&;

constexpr std::pair<std::string_view, SpecialFunction> kFunctions[] = {
    {"lgamma", [](X x) { return LogGamma(x[0]); }},
    {"erfc", [](X x) { return std::erfc(x[0]); }},
    {"erfcx", [](X x) { return Erfcx(x[0]); }},
    {"erfinv", [](X x) { return InverseErf(x[0]); }},
    {"ndtri", [](X x) { return Ndtri(x[0]); }},
    {"i0", [](X x) { return BesselI(0, x[0]); }},
    {"i0e", [](X x) { return ScaledBesselI(0, x[0]); }},
    {"i1", [](X x) { return BesselI(1, x[0]); }},
    {"i1e", [](X x) { return ScaledBesselI(1, x[0]); }},
    {"k0", [](X x) { return ScaledBesselK(0, x[0]) * std::exp(-x[0]); }},
    {"k0e", [](X x) { return ScaledBesselK(0, x[0]); }},
    {"k1", [](X x) { return ScaledBesselK(1, x[0]) * std::exp(-x[0]); }},
    {"k1e", [](X x) { return ScaledBesselK(1, x[0]); }},
    {"j0", [](X x) { return j0(x[0]); }},
    {"j1", [](X x) { return j1(x[0]); }},
    {"y0", [](X x) { return y0(x[0]); }},
    {"y1", [](X x) { return y1(x[0]); }},
    {"airy_ai", [](X x) { return Airy(x[0]).first; }},
    {"airy_ai_prime", [](X x) { return Airy(x[0]).second; }},
    {"polygamma", [](X x) { return Polygamma(x[0], x[1]); }},
    {"zeta", [](X x) { return Zeta(x[0], x[1]); }},
    {"igamma", [](X x) { return IncompleteGamma(x[0], x[1]).first; }},
    {"igammac", [](X x) { return IncompleteGamma(x[0], x[1]).second; }},
    {"chebyshev_t", Polynomial<Chebyshev<1, 0>>},
    {"chebyshev_u", Polynomial<Chebyshev<2, 0>>},
    {"chebyshev_v", Polynomial<Chebyshev<2, -1>>},
    {"chebyshev_w", Polynomial<Chebyshev<2, 1>>},
    {"hermite_h", Polynomial<Hermite<2>>},
    {"hermite_he", Polynomial<Hermite<1>>},
    {"laguerre", Polynomial<Laguerre>},
    {"legendre", Polynomial<Legendre>},
};

}  // namespace

SpecialFunction FindSpecial(std::string_view name) {
  for (const auto& [known, function] : kFunctions) {
    if (known == name) return function;
  }
  FailWith(absl::StatusCode::kInternal, name, " has no kernel");
}

}  // namespace isotrace::reference
