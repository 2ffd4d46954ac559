// Factorisations by elimination. Eigen's give neither LAPACK's pivots nor the step that failed.
#include <algorithm>
#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/families.h"
#include "isotrace/kernels/reference/matrices.h"

namespace isotrace::reference {
namespace {

template <typename S>
void Cholesky(const MatrixCall& call) {
  Matrix<S> a = call.Read<S>(0).template triangularView<Eigen::Lower>();
  const int64_t size = a.rows();
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t k = 0; k < j; ++k)
      a.col(j).tail(size - j) -= a.col(k).tail(size - j) * Eigen::numext::conj(a(j, k));
    const double pivot = std::real(a(j, j));
    if (!(pivot > 0)) {
      call.FillWithNan(0);
      return call.WriteInfo(j + 1);
    }
    a.col(j).tail(size - j) /= std::sqrt(pivot);
    a(j, j) = std::sqrt(pivot);
  }
  call.Write(0, a);
  call.WriteInfo(0);
}

// Factors the first `steps` columns in place. Gives the pivots, and the first that is 0.
template <typename S>
std::pair<Matrix<double>, int64_t> Eliminate(Matrix<S>& a, int64_t steps) {
  // As LAPACK measures them.
  const auto size = [](S value) { return std::abs(std::real(value)) + std::abs(std::imag(value)); };
  Matrix<double> pivots(steps, 1);
  int64_t info = 0;
  for (int64_t j = 0; j < steps; ++j) {
    int64_t best = j;
    for (int64_t i = j + 1; i < a.rows(); ++i) best = size(a(i, j)) > size(a(best, j)) ? i : best;
    pivots(j) = static_cast<double>(best + 1);
    a.row(j).swap(a.row(best));
    const int64_t below = a.rows() - j - 1;
    if (a(j, j) == S(0) && info == 0) info = j + 1;
    if (a(j, j) != S(0)) a.col(j).tail(below) /= S(a(j, j));
    for (int64_t k = j + 1; k < a.cols(); ++k)
      a.col(k).tail(below) -= a.col(j).tail(below) * a(j, k);
  }
  return {pivots, info};
}

template <typename S>
void Lu(const MatrixCall& call) {
  Matrix<S> a = call.Read<S>(0);
  const auto [pivots, info] = Eliminate(a, std::min(a.rows(), a.cols()));
  call.Write(0, a);
  call.Write(1, pivots);
  call.WriteInfo(info);
}

template <typename S>
Matrix<S> Substituted(const Matrix<S>& a, Matrix<S> x, bool upper, bool unit) {
  const int64_t size = a.rows();
  for (int64_t k = 0; k < x.cols(); ++k) {
    for (int64_t done = 0; done < size; ++done) {
      const int64_t j = upper ? size - 1 - done : done, first = upper ? 0 : j + 1;
      if (!unit) x(j, k) /= a(j, j);
      x.col(k).segment(first, size - 1 - done) -=
          a.col(j).segment(first, size - 1 - done) * x(j, k);
    }
  }
  return x;
}

template <typename S>
void Solve(const MatrixCall& call) {
  const Matrix<S> a = call.Read<S>(0), b = call.Read<S>(1);
  Matrix<S> both(a.rows(), a.cols() + b.cols());
  both.leftCols(a.cols()) = a;
  both.rightCols(b.cols()) = b;
  call.WriteInfo(Eliminate(both, a.rows()).second);
  call.Write(0, Substituted<S>(both.leftCols(a.cols()), both.rightCols(b.cols()), true, false));
}

template <typename S>
void TriangularSolve(const MatrixCall& call) {
  call.Write(0,
             Substituted(call.Read<S>(0), call.Read<S>(1), call.flag("upper"), call.flag("unit")));
}

}  // namespace

Family EliminationKernels() {
  return {
      {&prim::cholesky, ForEachMatrix<Cholesky<double>, Cholesky<Complex>>},
      {&prim::lu, ForEachMatrix<Lu<double>, Lu<Complex>>},
      {&prim::solve, ForEachMatrix<Solve<double>, Solve<Complex>>},
      {&prim::triangular_solve, ForEachMatrix<TriangularSolve<double>, TriangularSolve<Complex>>},
  };
}

}  // namespace isotrace::reference
