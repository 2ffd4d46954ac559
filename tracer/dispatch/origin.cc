#include "isotrace/tracer/origin.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "isotrace/ir/node.h"

namespace isotrace {
namespace {

constinit thread_local std::source_location current_source;
thread_local std::shared_ptr<const std::string> current_scope;

}  // namespace

NameScope::NameScope(std::string_view name) : previous_(current_scope) {
  if (name.empty()) return;
  current_scope = std::make_shared<const std::string>(
      previous_ ? absl::StrCat(*previous_, "/", name) : std::string(name));
}

NameScope::~NameScope() { current_scope = std::move(previous_); }

SourceScope::SourceScope(const std::source_location& source)
    : outermost_(current_source.line() == 0) {
  if (outermost_) current_source = source;
}

SourceScope::~SourceScope() {
  if (outermost_) current_source = {};
}

OriginScope::OriginScope(const Origin& origin)
    : previous_source_(std::exchange(current_source, origin.source)),
      previous_scope_(std::exchange(current_scope, origin.scope)) {}

OriginScope::~OriginScope() {
  current_source = previous_source_;
  current_scope = std::move(previous_scope_);
}

std::source_location CurrentSource() { return current_source; }
Origin CurrentOrigin() { return {current_source, current_scope}; }

}  // namespace isotrace
