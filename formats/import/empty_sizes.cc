#include "isotrace/formats/import/empty_sizes.h"

#include "isotrace/ir/error.h"

namespace isotrace::formats {

bool FailsWith(const SymBool& condition, absl::FunctionRef<SymInt(const Symbol&)> lookup) {
  const absl::StatusOr<SymBool> replaced = Catch([&] { return condition.Substitute(lookup); });
  return !replaced.ok() || (replaced->is_constant() && !*replaced);
}

bool ExcludesZero(const SymBool& guard, const Symbol& symbol) {
  return FailsWith(guard, [&](const Symbol& s) { return s == symbol ? SymInt(0) : SymInt(s); });
}

}  // namespace isotrace::formats
