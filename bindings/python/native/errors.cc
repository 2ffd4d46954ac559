// Turns what the library throws into Python exceptions.
#include <exception>
#include <string>

#include "absl/status/status.h"
#include "isotrace/bindings/python/native/callback.h"
#include "isotrace/bindings/python/native/module.h"
#include "isotrace/ir/error.h"

namespace isotrace::python {

void BindErrors(nb::module_& /*module*/) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Raised& raised) {
      try {
        std::rethrow_exception(raised.error);
      } catch (nb::python_error& error) {
        error.restore();
      }
    } catch (const Error& error) {
      const std::string_view message = error.status().message();
      const nb::object value =
          Interop("error")(nb::bytes(message.data(), message.size()),
                           absl::StatusCodeToString(error.status().code()).c_str());
      PyErr_SetObject(value.type().ptr(), value.ptr());
    }
  });
}

}  // namespace isotrace::python
