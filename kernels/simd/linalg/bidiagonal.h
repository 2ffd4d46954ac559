// The QR iteration that finds the singular values of a bidiagonal matrix.
#ifndef ISOTRACE_KERNELS_SIMD_LINALG_BIDIAGONAL_H_
#define ISOTRACE_KERNELS_SIMD_LINALG_BIDIAGONAL_H_

#include <cstdint>

namespace isotrace::kernels {

struct Rotation {
  double cosine, sine;
};

// Upper bidiagonal, with elements of about 1 or less. Its arrays are the caller's.
class Bidiagonal {
 public:
  // Rows or columns from `first` to `last`, each of which turns with the next.
  struct Sweep {
    int64_t first, last;
  };

  // Elements off the diagonal count as 0 once they are below `epsilon` of their neighbours.
  Bidiagonal(double* diagonal, double* above, int64_t size, double epsilon)
      : d_(diagonal), e_(above), last_(size - 1), epsilon_(epsilon) {}

  // One sweep, whose rotations it writes, or one with `last` of 0 if the matrix is diagonal.
  Sweep Step(Rotation* of_rows, Rotation* of_columns);

 private:
  bool Splits(int64_t i);
  void Chase(int64_t first, double shift, Rotation* of_rows, Rotation* of_columns);
  void ChaseWithoutShift(int64_t first, Rotation* of_rows, Rotation* of_columns);

  double *d_, *e_;
  int64_t last_;
  double epsilon_;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LINALG_BIDIAGONAL_H_
