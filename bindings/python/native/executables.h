// What Python's Executable is.
#ifndef ISOTRACE_BINDINGS_PYTHON_NATIVE_EXECUTABLES_H_
#define ISOTRACE_BINDINGS_PYTHON_NATIVE_EXECUTABLES_H_

#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "isotrace/bindings/python/native/module.h"
#include "isotrace/formats/model/model.h"
#include "isotrace/runtime/runner.h"

namespace isotrace::python {

// From the dictionary that isotrace._interop.options gives.
CompileOptions ToCompileOptions(const nb::dict& options);

// Quiets PyTorch's threads before the runs that are long enough to repay waking them again.
class TorchEtiquette {
 public:
  // Both need the GIL.
  void Before();
  void After();

 private:
  std::chrono::steady_clock::time_point start_;
  bool is_long_ = true;
};

}  // namespace isotrace::python

#endif  // ISOTRACE_BINDINGS_PYTHON_NATIVE_EXECUTABLES_H_
