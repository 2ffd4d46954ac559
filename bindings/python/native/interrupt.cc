#include "isotrace/bindings/python/native/interrupt.h"

#include <unistd.h>

#include <csignal>
#include <stop_token>

#include "absl/cleanup/cleanup.h"
#include "isotrace/bindings/python/native/module.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::python {
namespace {

// Only the main thread writes these, and only while our handler is not installed.
std::stop_source stop;
struct sigaction previous;
bool watching = false;

// Nothing registers a callback with the source, so a request is a few atomic instructions.
void OnInterrupt(int signal, siginfo_t* info, void* context) {
  stop.request_stop();
  if ((previous.sa_flags & SA_SIGINFO) != 0) return previous.sa_sigaction(signal, info, context);
  previous.sa_handler(signal);
}

bool IsMainThread() {
  // A child of fork has a new process id, and the thread that forked as its main one.
  return gettid() == getpid();
}

// False if Python has no handler, and so has nothing to do with the signal.
bool Watch() {
  sigaction(SIGINT, nullptr, &previous);
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) return false;
  if (stop.stop_requested()) stop = {};
  struct sigaction ours = previous;
  ours.sa_flags |= SA_SIGINFO;
  ours.sa_sigaction = OnInterrupt;
  return watching = sigaction(SIGINT, &ours, nullptr) == 0;
}

}  // namespace

void Interruptibly(absl::FunctionRef<void()> work) {
  while (IsMainThread() && !watching && Watch()) {
    try {
      const absl::Cleanup restore = [] {
        // A callback into Python may have set a handler of its own meanwhile.
        struct sigaction current;
        sigaction(SIGINT, &previous, &current);
        if (current.sa_sigaction != OnInterrupt) sigaction(SIGINT, &current, nullptr);
        watching = false;
      };
      const LimitScope scope({.stop = stop.get_token()});
      return WithoutGil(work);
    } catch (const Error& error) {
      if (!absl::IsCancelled(error.status()) || !stop.stop_requested()) throw;
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  WithoutGil(work);
}

}  // namespace isotrace::python
