// The _foreach_ ops, which call another op on each element of their lists.
#ifndef ISOTRACE_FORMATS_ATEN_FOREACH_H_
#define ISOTRACE_FORMATS_ATEN_FOREACH_H_

#include <string>
#include <string_view>

namespace isotrace::aten {

// That op's overload: "add_.Tensor" for "_foreach_add_.Scalar". Empty for any other name.
std::string ElementOverload(std::string_view name);
// What `op`, which is such as "add_", calls an argument of the _foreach_ op.
std::string_view ElementArgument(std::string_view op, std::string_view name);

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_FOREACH_H_
