// The exception that op functions throw, and the boundary that turns it into a Status.
#ifndef ISOTRACE_IR_ERROR_H_
#define ISOTRACE_IR_ERROR_H_

#include <exception>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "isotrace/ir/printable.h"

#if defined(ABSL_LTS_RELEASE_VERSION) && ABSL_LTS_RELEASE_VERSION < 20240722
#error "isotrace needs Abseil 20240722.0 or later."
#endif

namespace isotrace {

// Bad arguments have the code kInvalidArgument, a failed guard has kFailedPrecondition, and what
// exceeds a limit or the memory has kResourceExhausted.
class Error : public std::exception {
 public:
  explicit Error(absl::Status status);

  const absl::Status& status() const { return status_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // "INVALID_ARGUMENT: the message".
  std::string ToString() const { return status_.ToString(); }
  ISOTRACE_PRINTABLE(Error);

 private:
  absl::Status status_;
  std::string message_;
};

namespace internal {

[[noreturn]] void Throw(absl::StatusCode code, const std::string& message);
// The Status for the exception being handled. Rethrows what is no std::exception.
absl::Status CurrentExceptionStatus();

}  // namespace internal

// Throws an Error whose message is the concatenation of `parts`.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void FailWith(absl::StatusCode code, const Parts&... parts) {
  internal::Throw(code, absl::StrCat(parts...));
}

template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  FailWith(absl::StatusCode::kInvalidArgument, parts...);
}

inline void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw Error(status);
}

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  ThrowIfError(result.status());
  return *std::move(result);
}

// Runs `body`, and returns its result as a StatusOr (a Status for void) or what it threw.
template <typename Body, typename Result = std::invoke_result_t<Body>>
std::conditional_t<std::is_void_v<Result>, absl::Status, absl::StatusOr<Result>> Catch(
    Body&& body) {
  try {
    if constexpr (std::is_void_v<Result>) {
      std::forward<Body>(body)();
      return absl::OkStatus();
    } else {
      return std::forward<Body>(body)();
    }
  } catch (...) {
    return internal::CurrentExceptionStatus();
  }
}

}  // namespace isotrace

#endif  // ISOTRACE_IR_ERROR_H_
