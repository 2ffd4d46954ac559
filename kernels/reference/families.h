// The kernels of each family of primitives, for FindKernel to collect.
#ifndef ISOTRACE_KERNELS_REFERENCE_FAMILIES_H_
#define ISOTRACE_KERNELS_REFERENCE_FAMILIES_H_

#include <utility>
#include <vector>

#include "isotrace/ir/op.h"
#include "isotrace/kernels/reference/kernels.h"

namespace isotrace::reference {

using Family = std::vector<std::pair<const Op*, Kernel>>;

Family EliminationKernels();
Family FourierKernels();
Family IndexingKernels();
Family MovementKernels();
Family OrthogonalKernels();
Family PointwiseKernels();
Family ReductionKernels();
Family SourceKernels();
Family SvdKernels();
Family WindowKernels();

}  // namespace isotrace::reference

#endif  // ISOTRACE_KERNELS_REFERENCE_FAMILIES_H_
