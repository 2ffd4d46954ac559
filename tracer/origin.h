// Where ops come from: the source line and the scope name that their nodes will carry.
#ifndef ISOTRACE_TRACER_ORIGIN_H_
#define ISOTRACE_TRACER_ORIGIN_H_

#include <memory>
#include <source_location>
#include <string>
#include <string_view>

namespace isotrace {

struct Origin;

// Names the ops that this thread runs while it lives. Scopes nest: "encoder/layer0/attention".
class NameScope {
 public:
  explicit NameScope(std::string_view name);
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;
  ~NameScope();

 private:
  std::shared_ptr<const std::string> previous_;
};

// Attributes the ops that run while it lives to `source`, unless an enclosing one does already.
// Library code uses it so that its ops carry the line of the user's call.
class SourceScope {
 public:
  explicit SourceScope(const std::source_location& source);
  SourceScope(const SourceScope&) = delete;
  SourceScope& operator=(const SourceScope&) = delete;
  ~SourceScope();

  bool is_outermost() const { return outermost_; }

 private:
  bool outermost_;
};

// Replaces the source and the scope outright while it lives: to give backward ops their forward
// op's origin, or with an empty origin to start a trace afresh.
class OriginScope {
 public:
  explicit OriginScope(const Origin& origin);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

 private:
  std::source_location previous_source_;
  std::shared_ptr<const std::string> previous_scope_;
};

// Of the op that is being dispatched.
std::source_location CurrentSource();
Origin CurrentOrigin();

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_ORIGIN_H_
