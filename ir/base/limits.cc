#include "isotrace/ir/base/limits.h"

#include "isotrace/ir/error.h"

namespace isotrace::limits {

void Limit::Refuse(std::string_view subject) const {
  FailWith(absl::StatusCode::kResourceExhausted, subject, subject.empty() ? "" : " has ",
           "too many ", what, ": the limit is ", most);
}

}  // namespace isotrace::limits
