// Arguments that ATen passes as the number of an enumerator.
#ifndef ISOTRACE_FORMATS_ATEN_CHOICE_H_
#define ISOTRACE_FORMATS_ATEN_CHOICE_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "isotrace/formats/aten/call.h"
#include "isotrace/ir/error.h"

namespace isotrace::aten {

// The name that the argument's number has in `names`.
inline std::string_view Choice(const Call& call, std::string_view argument,
                               std::initializer_list<std::string_view> names,
                               int64_t otherwise = 0) {
  const int64_t number = call.integer(argument, otherwise);
  if (number < 0 || number >= std::ssize(names)) Fail(argument, " cannot be ", number);
  return names.begin()[number];
}

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_CHOICE_H_
