#include "isotrace/kernels/reference/kernels.h"

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "isotrace/kernels/reference/families.h"

namespace isotrace::reference {
namespace {

using Table = absl::flat_hash_map<const Op*, Kernel>;

Table AllKernels() {
  Table table;
  for (const Family& family :
       {EliminationKernels(), FourierKernels(), IndexingKernels(), MovementKernels(),
        OrthogonalKernels(), PointwiseKernels(), ReductionKernels(), SourceKernels(), SvdKernels(),
        WindowKernels()}) {
    table.insert(family.begin(), family.end());
  }
  return table;
}

}  // namespace

Kernel FindKernel(const Op& op) {
  static const absl::NoDestructor<Table> table(AllKernels());
  const auto found = table->find(&op);
  return found == table->end() ? nullptr : found->second;
}

}  // namespace isotrace::reference
