// Modes and limits as Python's `with` blocks.
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "isotrace/bindings/python/native/callback.h"
#include "isotrace/bindings/python/native/ops.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/run_limits.h"
#include "nanobind/stl/optional.h"

namespace isotrace::python {
namespace {

// Holds no reference: its scope does.
template <typename Base>
class PythonMode : public Base {
 public:
  explicit PythonMode(nb::handle mode) : mode_(mode) {}

  Tensors Handle(const OpCall& call) override {
    Tensors results;
    CallBack([&] {
      results = ToResults(call, mode_.attr("handle")(nb::cast(call, nb::rv_policy::copy)));
    });
    return results;
  }

 protected:
  nb::handle mode_;
};

class PythonDispatchMode final : public PythonMode<DispatchMode> {
 public:
  using PythonMode::PythonMode;

  bool Keeps(const Op& composite) const override {
    bool keeps = false;
    CallBack([&] {
      keeps = static_cast<bool>(nb::bool_(mode_.attr("keeps")(composite.name().c_str())));
    });
    return keeps;
  }
};

// An open `with` block. It has a reference to its owner, which leaks if the thread ends first.
struct Scope {
  nb::handle owner;
  std::unique_ptr<Mode> mode;
  std::optional<ModeScope> modes;
  std::optional<LimitScope> limits;
};

struct Scopes {
  std::vector<std::unique_ptr<Scope>> open;
  size_t floor = 0;  // Those below belong to callers of the innermost callback.

  Scope& Push(nb::handle owner) {
    return *open.emplace_back(std::make_unique<Scope>(owner.inc_ref()));
  }
  void Pop() {
    const nb::object owner = nb::steal(open.back()->owner);
    open.pop_back();
  }
};

thread_local Scopes scopes;

template <typename M>
void EnterMode(nb::handle owner) {
  auto mode = std::make_unique<M>(owner);
  Scope& scope = scopes.Push(owner);
  scope.modes.emplace(*mode);
  scope.mode = std::move(mode);
}

}  // namespace

void CallBack(absl::FunctionRef<void()> body) {
  const nb::gil_scoped_acquire gil;
  const absl::Cleanup restore = [floor = std::exchange(scopes.floor, scopes.open.size())] {
    while (scopes.open.size() > scopes.floor) scopes.Pop();
    scopes.floor = floor;
  };
  try {
    try {
      body();
    } catch (const nb::builtin_exception& error) {
      PyErr_SetString(PyExc_TypeError, error.what());
      throw nb::python_error();
    }
  } catch (const nb::python_error&) {
    throw Raised{std::current_exception()};
  }
}

void BindScopes(nb::module_& module) {
  module.def("enter_function_mode", EnterMode<PythonMode<FunctionMode>>);
  module.def("enter_dispatch_mode", EnterMode<PythonDispatchMode>);
  module.def(
      "enter_limits",
      [](nb::handle owner, std::optional<size_t> memory_bytes, std::optional<double> seconds) {
        scopes.Push(owner).limits.emplace(
            RunLimits{memory_bytes.value_or(SIZE_MAX),
                      seconds ? absl::Now() + absl::Seconds(*seconds) : absl::InfiniteFuture()});
      },
      nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("leave", [](nb::handle owner) {
    if (scopes.open.size() == scopes.floor || !scopes.open.back()->owner.is(owner)) {
      FailWith(absl::StatusCode::kFailedPrecondition,
               "a mode or a limit must end on the thread and in the function that began it, and "
               "after those that began later");
    }
    scopes.Pop();
  });
}

}  // namespace isotrace::python
