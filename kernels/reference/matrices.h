// A batch's matrices as Eigen's, of doubles or of complex doubles.
#ifndef ISOTRACE_KERNELS_REFERENCE_MATRICES_H_
#define ISOTRACE_KERNELS_REFERENCE_MATRICES_H_

#include <algorithm>
#include <complex>
#include <limits>

#include "Eigen/Core"
#include "isotrace/kernels/reference/elements.h"
#include "isotrace/kernels/reference/kernels.h"

#if !EIGEN_VERSION_AT_LEAST(5, 0, 0)
#error "isotrace needs Eigen 5.0 or later."
#endif

namespace isotrace::reference {

using Complex = std::complex<double>;
template <typename S>
using Matrix = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic>;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The operands and results of a call at one place in its batch.
class MatrixCall {
 public:
  MatrixCall(const KernelCall& call, int64_t index) : call_(call), index_(index) {}

  bool flag(std::string_view name) const { return call_.attr(name).boolean(); }

  template <typename S>
  Matrix<S> Read(size_t operand) const {
    const Buffer& given = call_.inputs[operand];
    const Buffer parts = {RealDType(given.dtype), {}, given.data};
    Matrix<S> a(given.sizes.end()[-2], given.sizes.back());
    int64_t next = index_ * a.size() * (IsComplex(given.dtype) ? 2 : 1);
    for (S& value : a.template reshaped<Eigen::RowMajor>()) {
      value = Load<double>(parts, next++);
      if constexpr (std::is_same_v<S, Complex>) {
        if (IsComplex(given.dtype)) value.imag(Load<double>(parts, next++));
      }
    }
    return a;
  }

  // A real result takes the real parts.
  template <typename S>
  void Write(size_t result, const Matrix<S>& a) const {
    const Buffer& out = call_.outputs[result];
    const Buffer parts = {RealDType(out.dtype), {}, out.data};
    int64_t next = index_ * a.size() * (IsComplex(out.dtype) ? 2 : 1);
    for (const S& value : a.template reshaped<Eigen::RowMajor>()) {
      Store(std::real(value), parts, next++);
      if (IsComplex(out.dtype)) Store(std::imag(value), parts, next++);
    }
  }
  void WriteInfo(int64_t info) const { Store(info, call_.outputs.back(), index_); }

  void FillWithNan(size_t result) const {
    const Extents& sizes = call_.outputs[result].sizes;
    int64_t count = 1;
    for (size_t dim = call_.inputs[0].sizes.size() - 2; dim < sizes.size(); ++dim)
      count *= sizes[dim];
    Write<Complex>(result, Matrix<Complex>::Constant(count, 1, {kNan, kNan}));
  }
  // For a matrix on which an iteration cannot converge.
  void GiveUp() const {
    for (size_t result = 0; result < call_.outputs.size(); ++result) FillWithNan(result);
  }

 private:
  const KernelCall& call_;
  int64_t index_;
};

// A kernel from its routine for one real matrix, and that for one complex matrix.
template <void (*kReal)(const MatrixCall&), void (*kComplex)(const MatrixCall&) = kReal>
void ForEachMatrix(const KernelCall& call) {
  const Buffer& a = call.inputs[0];
  if (std::ranges::all_of(call.outputs, [](const Buffer& out) { return out.numel() == 0; })) return;
  int64_t count = 1;
  for (int64_t dim = 0; dim < a.rank() - 2; ++dim) count *= a.sizes[dim];
  for (int64_t i = 0; i < count; ++i) (IsComplex(a.dtype) ? kComplex : kReal)({call, i});
}

// The factor of magnitude 1 that makes the largest element of a column positive.
template <typename S>
S PhaseOf(const Matrix<S>& vectors, int64_t column) {
  int64_t largest = 0;
  vectors.col(column).cwiseAbs().maxCoeff(&largest);
  return std::abs(vectors(largest, column)) / vectors(largest, column);
}

}  // namespace isotrace::reference

#endif  // ISOTRACE_KERNELS_REFERENCE_MATRICES_H_
