// Factorisations by reflections and rotations.
#include <algorithm>

#include "Eigen/Eigenvalues"
#include "Eigen/QR"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/families.h"
#include "isotrace/kernels/reference/matrices.h"

namespace isotrace::reference {
namespace {

template <typename S>
void Qr(const MatrixCall& call) {
  const Matrix<S> a = call.Read<S>(0);
  const int64_t inner = call.flag("complete") ? a.rows() : std::min(a.rows(), a.cols());
  Matrix<S> q = Matrix<S>::Identity(a.rows(), inner), r = a.topRows(inner);
  if (a.size() > 0) {
    const Eigen::HouseholderQR<Matrix<S>> qr(a);
    q.applyOnTheLeft(qr.householderQ());
    r = qr.matrixQR().topRows(inner).template triangularView<Eigen::Upper>();
  }
  call.Write(0, q);
  call.Write(1, r);
}

template <typename S>
void Geqrf(const MatrixCall& call) {
  const Eigen::HouseholderQR<Matrix<S>> qr(call.Read<S>(0));
  call.Write(0, qr.matrixQR());
  call.Write<S>(1, qr.hCoeffs().conjugate());
}

template <typename S>
Matrix<S> WithPhases(Matrix<S> vectors) {
  for (int64_t j = 0; j < vectors.cols(); ++j) vectors.col(j) *= PhaseOf(vectors, j);
  return vectors;
}

template <typename S>
void Eigh(const MatrixCall& call) {
  const Matrix<S> a = call.Read<S>(0).template triangularView<Eigen::Lower>();
  if (!a.allFinite()) return call.GiveUp();
  const Eigen::SelfAdjointEigenSolver<Matrix<S>> solver(
      a, call.flag("vectors") ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) return call.GiveUp();
  call.Write<double>(0, solver.eigenvalues());
  if (call.flag("vectors")) call.Write(1, WithPhases<S>(solver.eigenvectors()));
}

// The solver for real matrices keeps real values real, and the others in exact pairs.
template <template <typename> class Solver, typename S>
void Eig(const MatrixCall& call) {
  const Matrix<S> a = call.Read<S>(0);
  if (!a.allFinite()) return call.GiveUp();
  const Solver<Matrix<S>> solver(a, call.flag("vectors"));
  if (solver.info() != Eigen::Success) return call.GiveUp();
  call.Write<Complex>(0, solver.eigenvalues());
  if (call.flag("vectors")) call.Write(1, WithPhases<Complex>(solver.eigenvectors()));
}

}  // namespace

Family OrthogonalKernels() {
  return {
      {&prim::qr, ForEachMatrix<Qr<double>, Qr<Complex>>},
      {&prim::geqrf, ForEachMatrix<Geqrf<double>, Geqrf<Complex>>},
      {&prim::eigh, ForEachMatrix<Eigh<double>, Eigh<Complex>>},
      {&prim::eig,
       ForEachMatrix<Eig<Eigen::EigenSolver, double>, Eig<Eigen::ComplexEigenSolver, Complex>>},
  };
}

}  // namespace isotrace::reference
