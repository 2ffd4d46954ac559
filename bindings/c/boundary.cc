#include "isotrace/bindings/c/boundary.h"

#include <string>

struct isotrace_error {
  int32_t code;
  std::string message;
};

namespace {

// For when there is no memory for another. Its message fits in the string itself.
isotrace_error* OutOfMemory() {
  static isotrace_error error = {ISOTRACE_RESOURCE_EXHAUSTED, "out of memory"};
  return &error;
}

}  // namespace

isotrace_error* isotrace::c::Guarded(absl::FunctionRef<void()> body) noexcept {
  try {
    const absl::Status status = Catch(body);
    if (status.ok()) return nullptr;
    return new isotrace_error{status.raw_code(), std::string(status.message())};
  } catch (...) {
    return OutOfMemory();
  }
}

uint32_t isotrace_abi_version() { return ISOTRACE_ABI_VERSION; }

const char* isotrace_version() { return ISOTRACE_VERSION; }

int32_t isotrace_error_code(const isotrace_error* error) {
  return error == nullptr ? ISOTRACE_OK : error->code;
}

const char* isotrace_error_message(const isotrace_error* error) {
  return error == nullptr ? "" : error->message.c_str();
}

void isotrace_error_free(isotrace_error* error) {
  if (error != OutOfMemory()) delete error;
}
