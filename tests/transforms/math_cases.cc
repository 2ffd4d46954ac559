// Special functions, complex arithmetic, Fourier transforms and linear algebra.
#include <string>
#include <utility>

#include "isotrace/tests/transforms/cases.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/fourier.h"
#include "isotrace/tracer/ops/linalg.h"
#include "isotrace/tracer/ops/special.h"

namespace isotrace {
namespace {

using X = const Values&;
using D = Draw&;

Tensor Pairs(const Tensor& z) { return IsComplex(z.dtype()) ? view_as_real(z) : z; }

Case Special(std::string name, Tensor (*f)(const Operand&), double low, double high) {
  return {std::move(name), [=](D d) {
            return Example{{d.Real(d.Sizes(), low, high)}, [f](X x) { return Values{f(x[0])}; }};
          }};
}

Example Spectrum(D d) {
  const int64_t size = d.Int(2, 7), kind = d.Int(0, 2);
  return {{d.Real({2, size}), d.Real({2, size})}, [=](X x) -> Values {
            const Tensor z = complex(x[0], x[1]);
            if (kind == 0) return {Pairs(fft(z)), Pairs(ifft(z, 0))};
            if (kind == 1) return {Pairs(rfft(x[0] * x[1]))};
            return {irfft(z, 2 * size - 1), irfft(z, 2 * size - 2)};
          }};
}

Example Arithmetic(D d) {
  return {{d.Real({2, 3}, 0.5, 1.5), d.Real({2, 3}, -1, 1)}, [](X x) -> Values {
            const Tensor z = complex(x[0], x[1]), product = matmul(z, adjoint(sqrt(z)));
            return {Pairs(product), abs(tanh(z) / z), Pairs(sum(pow(z, conj(z)), 0))};
          }};
}

// `f` takes a real or a complex matrix whose pivots, eigenvalues and singular values are well
// apart, and an arbitrary one with as many rows.
Case OfMatrices(std::string name, Values (*f)(const Tensor&, const Tensor&), bool square = true) {
  return {std::move(name), [=](D d) {
            const int64_t rows = d.Int(2, 3), columns = square ? rows : d.Int(2, 3);
            const bool is_complex = d.Coin();
            const Values inputs = {d.Real({rows, columns}, -0.3, 0.3), d.Real({rows, 2})};
            return Example{inputs, [=](X x) {
                             const Tensor steps = arange(columns, x[0].dtype()) * 2 + 2;
                             Tensor a = x[0] + eye(rows, columns, x[0].dtype()) * steps, b = x[1];
                             if (is_complex) {
                               a = complex(a, flip(x[0], 0));
                               b = complex(b, b * b);
                             }
                             Values results = f(a, b);
                             for (Tensor& y : results) y = Pairs(y);
                             return results;
                           }};
          }};
}

Tensor Hermitian(const Tensor& a) { return a + adjoint(a); }

}  // namespace

std::vector<Case> MathCases() {
  using M = const Tensor&;
  return {
      Special("lgamma", lgamma, 0.5, 4),
      Special("erfcx", erfcx, -1, 3),
      Special("erfinv", erfinv, -0.8, 0.8),
      Special("log_ndtr", log_ndtr, -4, 2),
      Special("i1e", i1e, 0.2, 3),
      Special("bessel_y1", bessel_y1, 0.5, 6),
      Special("modified_bessel_k0", modified_bessel_k0, 0.5, 3),
      {"dft", Spectrum},
      {"complex", Arithmetic},
      OfMatrices("solve",
                 [](M a, M b) -> Values { return {linalg_solve(flip(a, 0), b), linalg_det(a)}; }),
      OfMatrices("triangular_solve",
                 [](M a, M b) -> Values {
                   return {linalg_solve_triangular(a, b, true),
                           linalg_solve_triangular(a, b, false, true, true)};
                 }),
      OfMatrices("cholesky", [](M a, M) -> Values { return {linalg_cholesky(Hermitian(a))}; }),
      OfMatrices(
          "lu", [](M a, M) -> Values { return {std::get<0>(linalg_lu_factor_ex(a))}; }, false),
      OfMatrices(
          "qr",
          [](M a, M) -> Values {
            const auto [q, r] = linalg_qr(a);
            return {q, r};
          },
          false),
      // It has no derivative, so its matrix is a constant.
      OfMatrices("geqrf",
                 [](M, M b) -> Values {
                   const auto [reflectors, tau] = geqrf(ones({b.size(0), 2}, b.dtype()));
                   return {ormqr(reflectors, tau, b)};
                 }),
      OfMatrices("eigh",
                 [](M a, M) -> Values {
                   const auto [values, vectors] = linalg_eigh(Hermitian(a));
                   return {values, vectors * conj(narrow(vectors, 0, 0, 1))};
                 }),
      OfMatrices("eig",
                 [](M a, M) -> Values {
                   const auto [values, vectors] = linalg_eig(a);
                   return {sum(values * values), matmul(vectors * values, adjoint(vectors))};
                 }),
      OfMatrices(
          "svd",
          [](M a, M) -> Values {
            const auto [u, s, vh] = linalg_svd(a);
            return {s, matmul(u * sqrt(s), vh)};
          },
          false),
      OfMatrices(
          "pinv", [](M a, M) -> Values { return {linalg_pinv(a)}; }, false),
      {"max_unpool",
       [](D d) {
         return Example{
             {d.Real({1, 2, 2, 2, 2})}, [](X x) -> Values {
               const Tensor places = expand(reshape(arange(4) * 2, {2, 2}), x[0].shape());
               return {max_unpool2d(select(x[0], 0, 0), select(places, 0, 0), {3, 3}),
                       max_unpool3d(x[0], places + reshape(arange(2), {2, 1, 1}), {2, 2, 2})};
             }};
       }},
  };
}

}  // namespace isotrace
