// What to do about an op that isotrace lacks. tests/conformance/archives follows each piece.
#ifndef ISOTRACE_FORMATS_PT2_ADVICE_H_
#define ISOTRACE_FORMATS_PT2_ADVICE_H_

#include <string>
#include <string_view>

namespace isotrace::pt2 {

// These names are as CallAten and CallHigherOrder take them.
std::string AdviceOnOverload(std::string_view name);
std::string_view AdviceOnHigherOrderOp(std::string_view name);

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_ADVICE_H_
