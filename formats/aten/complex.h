// Complex tensors, which isotrace holds as real ones with a last dimension of pairs. The reader
// looks up a call that takes or gives one as "complex::NAME", so no other binding ever sees them.
#ifndef ISOTRACE_FORMATS_ATEN_COMPLEX_H_
#define ISOTRACE_FORMATS_ATEN_COMPLEX_H_

#include <string_view>

#include "isotrace/formats/aten/call.h"

namespace isotrace::aten {

// Whether the argument is a complex tensor or dtype.
bool IsComplex(const Call& call, std::string_view name);

Tensor Conjugate(const Tensor& pairs);

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_COMPLEX_H_
