#include "isotrace/bindings/python/native/executables.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "isotrace/bindings/python/native/interrupt.h"
#include "isotrace/bindings/python/native/programs.h"
#include "isotrace/bindings/python/native/trees.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/tracer/mode_stack.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/unique_ptr.h"
#include "nanobind/stl/vector.h"

namespace isotrace::python {
namespace {

using formats::Model;

class Callable {
 public:
  Callable(Model model, const CompileOptions& options, nb::object rebuild)
      : model_(std::move(model)),
        arguments_(model_.program.argument_structure()),
        rebuild_(std::move(rebuild)) {
    Interruptibly([&] { executable_ = ValueOrThrow(Compile(model_.program, options)); });
    if (model_.state.buffers.empty()) return;
    runner_ = ValueOrThrow(Runner::Create(*executable_, model_.state.buffers));
    arguments_.children.pop_back();
    names_.pop_back();
  }

  nb::object Call(const nb::args& args, const nb::kwargs& kwargs) {
    const bool traced = AnyLevelActive();
    if (traced && runner_)
      Fail(
          "a trace or a transform cannot record a change of state; call `program` with the buffers "
          "as its last argument");
    TreeReader reader(MemoryForCall());
    const std::vector<Tensor> inputs = reader.Match(arguments_, names_, graph(), args, kwargs);
    const std::vector<nb::object> changed = ChangedInputs(reader);
    std::vector<Tensor> results;
    const Family family = traced ? Family::kOurs : reader.family();
    if (family == Family::kTorch) etiquette_.Before();
    Interruptibly([&] {
      if (!runner_) return void(results = ValueOrThrow(executable_->Run(inputs)));
      const std::scoped_lock lock(mutex_);
      results = ValueOrThrow(runner_->Run(inputs));
    });
    if (family == Family::kTorch) etiquette_.After();

    const size_t own = results.size() - changed.size();
    for (size_t i = 0; i < changed.size(); ++i)
      Interop("overwrite")(changed[i], std::move(results[own + i]));
    const TreeSpec& all = model_.program.result_structure();
    const nb::object result =
        ToPython(runner_ || !changed.empty() ? all.children[0] : all, std::move(results), family);
    return rebuild_.is_none() ? result : rebuild_(result);
  }

  std::vector<StepProfile> Profile(const nb::args& args, const nb::kwargs& kwargs) {
    std::vector<Tensor> inputs =
        TreeReader(MemoryForCall()).Match(arguments_, names_, graph(), args, kwargs);
    for (const auto& [name, value] : Buffers()) inputs.push_back(value);
    std::vector<StepProfile> steps;
    Interruptibly([&] {
      // The first run chooses kernels and packs weights.
      ThrowIfError(executable_->Run(inputs).status());
      steps = ValueOrThrow(executable_->Profile(inputs));
    });
    return steps;
  }

  void SaveTo(nb::handle path, bool packed) const {
    Interruptibly([&, file = PathOf(path)] {
      ThrowIfError(
          Save(file, packed ? executable_->PackedProgram() : model_.program, model_.state));
    });
  }

  std::map<std::string, Tensor> Buffers() {
    return WithoutGil([&] {
      const std::scoped_lock lock(mutex_);
      return runner_ ? runner_->buffers() : std::map<std::string, Tensor>();
    });
  }

  void Reset() {
    const nb::gil_scoped_release release;
    const std::scoped_lock lock(mutex_);
    if (runner_) runner_->Reset();
  }

  const Model& model() const { return model_; }
  const Executable& executable() const { return *executable_; }

 private:
  const Graph& graph() const { return model_.program.graph(); }

  // The caller's arrays that the model writes to, in the order of their new values.
  std::vector<nb::object> ChangedInputs(const TreeReader& reader) const {
    std::vector<nb::object> arrays;
    for (const std::string& name : model_.state.changed_inputs) {
      const std::vector<Node*>& inputs = graph().placeholders();
      arrays.push_back(
          reader.objects().at(std::ranges::find(inputs, name, &Node::name) - inputs.begin()));
      Interop("require_writable")(arrays.back(), name);
    }
    return arrays;
  }

  Model model_;
  // Without the buffers.
  TreeSpec arguments_;
  std::vector<std::string> names_ = model_.parameters;
  nb::object rebuild_;
  std::optional<Executable> executable_;
  std::mutex mutex_;  // For the runner. Only a thread without the GIL waits for it.
  std::optional<Runner> runner_;
  TorchEtiquette etiquette_;
};

}  // namespace

void TorchEtiquette::Before() {
  if (is_long_) QuietTorch();
  start_ = std::chrono::steady_clock::now();
}

void TorchEtiquette::After() {
  is_long_ = std::chrono::steady_clock::now() - start_ > std::chrono::microseconds(300);
}

CompileOptions ToCompileOptions(const nb::dict& options) {
  using Names = std::vector<std::string>;
  return {.threads = nb::cast<int>(options["threads"]),
          .disabled = nb::cast<Names>(options["disabled"]),
          .cached_plans = nb::cast<size_t>(options["cached_plans"]),
          .kernels = nb::cast<Names>(options["kernels"]),
          .compute = static_cast<CompileOptions::Compute>(nb::cast<int>(options["compute"])),
          .weights = static_cast<CompileOptions::Weights>(nb::cast<int>(options["weights"])),
          .spill_folder = PathOf(options["spill_folder"])};
}

void BindExecutables(nb::module_& module) {
  nb::class_<StepProfile>(module, "Step", "A kernel that ran.")
      .def_ro("calls", &StepProfile::calls)
      .def_ro("kernel", &StepProfile::kernel)
      .def_ro("result", &StepProfile::result)
      .def_ro("start", &StepProfile::start)
      .def_ro("seconds", &StepProfile::seconds)
      .def_ro("flops", &StepProfile::flops)
      .def_ro("bytes", &StepProfile::bytes);
  module.def("profile_table", ProfileTable);
  module.def("chrome_trace", ChromeTrace);

  nb::class_<Callable>(
      module, "Executable",
      "A compiled model. Call it as the model was called, with NumPy arrays or torch tensors.",
      nb::is_weak_referenceable())
      .def("__call__", &Callable::Call)
      .def("__str__", [](const Callable& self) { return self.model().program.ToTable(); })
      .def(
          "profile",
          [](Callable& self, const nb::args& args, const nb::kwargs& kwargs) {
            return Interop("Profile")(self.Profile(args, kwargs));
          },
          "Times each kernel of a call. The state stays as it is.")
      .def("save", &Callable::SaveTo, nb::arg("path"), nb::kw_only(), nb::arg("packed") = false,
           "Writes one portable file, atomically. With `packed`, it has the weights that the calls "
           "so far have packed too.")
      .def("reset", &Callable::Reset, "Puts the buffers back as they were loaded.")
      .def(
          "kernels", [](const Callable& self) { return self.executable().ToString(); },
          "The graph after the passes, and the provider of each kernel.")
      .def_prop_ro("buffers", &Callable::Buffers)
      .def_prop_ro("program", &Callable::model, nb::rv_policy::copy);
  module.def(
      "compile",
      [](const Model& model, const nb::dict& options, nb::object rebuild) {
        return std::make_unique<Callable>(model, ToCompileOptions(options), std::move(rebuild));
      },
      nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace isotrace::python
