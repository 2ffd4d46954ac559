// Traces, transforms, control flow and Jit of Python functions.
#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "isotrace/bindings/python/native/callback.h"
#include "isotrace/bindings/python/native/executables.h"
#include "isotrace/bindings/python/native/interrupt.h"
#include "isotrace/bindings/python/native/programs.h"
#include "isotrace/bindings/python/native/trees.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/trace.h"
#include "isotrace/tracer/transforms/flat.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace isotrace::python {
namespace {

using Leaves = std::vector<Tensor>;
using NameList = std::vector<std::string>;

// `function` as one of the leaves of its arguments, which have the structure `spec`.
auto OnLeaves(nb::handle function, const TreeSpec& spec) {
  return [function, &spec](Leaves leaves) {
    FlatTree result;
    CallBack([&] { result = ToTree(function(*ToPython(spec, std::move(leaves)))); });
    return result;
  };
}

// From what isotrace._tracing passes.
TraceOptions ToTraceOptions(const nb::dict& given) {
  TraceOptions options = {.mode = static_cast<TraceMode>(nb::cast<int>(given["mode"])),
                          .names = nb::cast<NameList>(given["names"]),
                          .isolated = nb::cast<bool>(given["isolated"])};
  for (const auto& [name, sizes] : nb::cast<nb::dict>(given["dims"])) {
    std::vector<Dim> dims;
    for (const nb::handle size : sizes)
      dims.push_back(size.is_none() ? Dim::Static() : Dim::Named(nb::cast<std::string>(size)));
    options.dims.emplace_back(nb::cast<std::string>(name), std::move(dims));
  }
  if (nb::isinstance<nb::bool_>(given["decompose"])) {
    if (nb::cast<bool>(given["decompose"])) options.decompositions = Decompositions::All();
    return options;
  }
  std::vector<const Op*> opened;
  for (const std::string& name : nb::cast<NameList>(given["decompose"]))
    opened.push_back(&Op::Named(name));
  options.decompositions =
      Decompositions::Where([opened](const Op& op) { return std::ranges::count(opened, &op) > 0; });
  return options;
}

nb::object Both(FlatTree first, const TreeSpec& spec, Leaves second) {
  return nb::make_tuple(ToPython(std::move(first)), ToPython(spec, std::move(second)));
}

struct JitCache {
  nb::object Call(nb::handle function, const nb::tuple& arguments) {
    TreeReader reader(MemoryForCall());
    const FlatTree flat = reader.Flatten(arguments);
    const Family family = AnyLevelActive() ? Family::kOurs : reader.family();
    const auto body = OnLeaves(function, flat.spec);
    if (internal::JitCache::MustInline(flat.leaves)) return ToPython(body(flat.leaves), family);
    FlatTree result;
    if (family == Family::kTorch) etiquette.Before();
    Interruptibly([&] { result = cache.Call(typeid(JitCache), flat, body, [] {}); });
    if (family == Family::kTorch) etiquette.After();
    return ToPython(std::move(result), family);
  }

  internal::JitCache cache;
  TorchEtiquette etiquette;
};

void BindTransforms(nb::module_& module) {
  module.def("value_and_grad", [](nb::handle function, const nb::tuple& arguments) {
    const FlatTree flat = ToTree(arguments);
    auto [value, gradient] =
        transforms::ValueAndGrad(OnLeaves(function, flat.spec), flat.leaves, {});
    return Both(std::move(value), flat.spec, std::move(gradient));
  });
  module.def("vjp", [](nb::handle function, const nb::tuple& arguments) {
    const FlatTree flat = ToTree(arguments);
    auto [value, pull] = transforms::Vjp(OnLeaves(function, flat.spec), flat.leaves, {});
    return nb::make_tuple(
        ToPython(std::move(value)),
        nb::cpp_function([pull = std::move(pull), spec = flat.spec](nb::handle cotangent) {
          return ToPython(spec, pull(ToTree(cotangent)));
        }));
  });
  module.def("jvp", [](nb::handle function, const nb::tuple& arguments, const nb::tuple& tangents) {
    const FlatTree flat = ToTree(arguments);
    auto [value, derivative] =
        transforms::Jvp(OnLeaves(function, flat.spec), flat, ToTree(tangents), {});
    const TreeSpec spec = value.spec;
    return Both(std::move(value), spec, std::move(derivative));
  });
  module.def("vmap", [](nb::handle function, const nb::tuple& arguments,
                        const VmapOptions::Axes& in, const VmapOptions::Axes& out, bool same) {
    const FlatTree flat = ToTree(arguments);
    return ToPython(transforms::Vmap(OnLeaves(function, flat.spec), flat,
                                     {in, out, same ? Randomness::kSame : Randomness::kDifferent},
                                     {}));
  });
}

void BindControlFlow(nb::module_& module) {
  module.def("cond", [](nb::handle predicate, nb::handle on_true, nb::handle on_false,
                        const nb::tuple& operands) {
    const FlatTree flat = ToTree(operands);
    return ToPython(internal::CondFlat({ToOperand(predicate), {}}, OnLeaves(on_true, flat.spec),
                                       OnLeaves(on_false, flat.spec), flat));
  });
  module.def("while_loop", [](nb::handle condition, nb::handle body, const nb::tuple& state) {
    const FlatTree flat = ToTree(state);
    return ToPython(
        internal::WhileFlat(OnLeaves(condition, flat.spec), OnLeaves(body, flat.spec), flat, {}));
  });
  module.def("scan", [](nb::handle body, const nb::tuple& state, bool reverse) {
    const FlatTree flat = ToTree(state);
    return ToPython(internal::ScanFlat(OnLeaves(body, flat.spec), flat, {reverse}, {}));
  });
}

}  // namespace

void BindTracing(nb::module_& module) {
  module.def("trace", [](nb::handle function, const nb::tuple& arguments, const nb::dict& given) {
    const TraceOptions options = ToTraceOptions(given);
    // Only in real mode do the examples' values go anywhere.
    const FlatTree flat =
        TreeReader(options.mode == TraceMode::kReal ? Memory::kCopy : MemoryForCall())
            .Flatten(arguments);
    return WithParameterNames(
        {internal::TraceFlat(options, flat, OnLeaves(function, flat.spec)), {}, options.names});
  });
  module.def("trace_call", [](const OpCall& call, const nb::dict& options) {
    return WithParameterNames({ValueOrThrow(TraceCall(call, ToTraceOptions(options)))});
  });
  nb::class_<JitCache>(module, "JitCache")
      .def("__init__",
           [](JitCache* self, size_t capacity, bool dynamic, const NameList& names,
              const nb::dict& options) {
             new (self) JitCache{
                 internal::JitCache({capacity, dynamic, names, ToCompileOptions(options)})};
           })
      .def("call", &JitCache::Call)
      .def("reasons", [](const JitCache& self) {
        return WithoutGil([&] { return self.cache.statistics().reasons; });
      });
  BindTransforms(module);
  BindControlFlow(module);
}

}  // namespace isotrace::python
