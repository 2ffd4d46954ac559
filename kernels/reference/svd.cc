#include <algorithm>

#include "Eigen/SVD"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/families.h"
#include "isotrace/kernels/reference/matrices.h"

namespace isotrace::reference {
namespace {

// Real matrices stay real on the way, so one instance of the template, slow to compile, serves all.
void Svd(const MatrixCall& call) {
  const Matrix<Complex> a = call.Read<Complex>(0);
  if (a.size() == 0) {
    call.Write<double>(1, Matrix<double>::Identity(a.rows(), a.rows()));
    return call.Write<double>(2, Matrix<double>::Identity(a.cols(), a.cols()));
  }
  const unsigned wanted = !call.flag("vectors") ? 0
                          : call.flag("full")   ? Eigen::ComputeFullU | Eigen::ComputeFullV
                                                : Eigen::ComputeThinU | Eigen::ComputeThinV;
  // Its replacement takes the options as template arguments, and so needs an instance for each.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  const Eigen::BDCSVD<Matrix<Complex>> svd(a, wanted);
#pragma GCC diagnostic pop
  if (svd.info() != Eigen::Success) return call.GiveUp();
  call.Write<double>(0, svd.singularValues());
  if (wanted == 0) return;
  Matrix<Complex> u = svd.matrixU(), v = svd.matrixV();
  for (int64_t j = 0; j < std::min(a.rows(), a.cols()); ++j) {
    const Complex phase = PhaseOf(v, j);
    u.col(j) *= phase;
    v.col(j) *= phase;
  }
  call.Write(1, u);
  call.Write<Complex>(2, v.adjoint());
}

}  // namespace

Family SvdKernels() { return {{&prim::svd, ForEachMatrix<Svd>}}; }

}  // namespace isotrace::reference
