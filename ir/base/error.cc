#include "isotrace/ir/error.h"

#include <new>
#include <stdexcept>

namespace isotrace {

Error::Error(absl::Status status) : status_(std::move(status)), message_(status_.message()) {}

namespace internal {

void Throw(absl::StatusCode code, const std::string& message) {
  throw Error(absl::Status(code, message));
}

absl::Status CurrentExceptionStatus() {
  try {
    throw;
  } catch (const Error& error) {
    return error.status();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::length_error&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::UnknownError(error.what());
  }
}

}  // namespace internal
}  // namespace isotrace
