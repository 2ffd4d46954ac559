// Evaluates the two kinds of Python text in an archive: sizes in SymPy's srepr form, such as
// "Mul(Integer(2), Symbol('s0'))", and guards, such as "L['x'].size()[0] % 2 == 0".
#ifndef ISOTRACE_FORMATS_PT2_EXPRESSION_H_
#define ISOTRACE_FORMATS_PT2_EXPRESSION_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/formats/pt2/number.h"

namespace isotrace::pt2 {

// A symbol's name alone, or the steps after L: {"x", "size", "0"}.
using Path = std::vector<std::string_view>;

enum class Arithmetic : uint8_t {
  kExact,  // On sizes alone. What would need ops on tensors is unsupported.
  kAny,
};

// What it does not understand is an Error of the code kUnimplemented. Nothing is executed.
Number Evaluate(std::string_view text, Arithmetic arithmetic,
                absl::FunctionRef<Number(const Path&)> lookup);

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_EXPRESSION_H_
