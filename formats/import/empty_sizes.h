// Finds the sizes of inputs that a model cannot take at 0. A second trace with that in their ranges
// has simpler expressions and fewer guards.
#ifndef ISOTRACE_FORMATS_IMPORT_EMPTY_SIZES_H_
#define ISOTRACE_FORMATS_IMPORT_EMPTY_SIZES_H_

#include "absl/functional/function_ref.h"
#include "isotrace/ir/sym_int.h"

namespace isotrace::formats {

// Whether it is false, or divides by zero, once `lookup` has replaced its symbols.
bool FailsWith(const SymBool& condition, absl::FunctionRef<SymInt(const Symbol&)> lookup);

bool ExcludesZero(const SymBool& guard, const Symbol& symbol);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IMPORT_EMPTY_SIZES_H_
