// The overloads that write their results to arguments.
#ifndef ISOTRACE_FORMATS_ATEN_OUT_FORMS_H_
#define ISOTRACE_FORMATS_ATEN_OUT_FORMS_H_

#include <optional>
#include <string>
#include <string_view>

namespace isotrace::aten {

// The overload that returns them instead: "mm" for "mm.out". Nothing for one of another kind.
std::optional<std::string> WithoutOuts(std::string_view name);

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_OUT_FORMS_H_
