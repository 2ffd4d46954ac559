#include "isotrace/bindings/python/native/programs.h"

#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "isotrace/bindings/python/native/interrupt.h"
#include "isotrace/bindings/python/native/trees.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/tracer/mode_stack.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"

namespace isotrace::python {
namespace {

using formats::Model;

std::string_view OpcodeOf(const Node& node) {
  if (node.is_call()) return "call_function";
  return node.kind() == Node::Kind::kPlaceholder ? "placeholder"
         : node.is_input()                       ? "get_attr"
                                                 : "output";
}

nb::list NodesOf(const Model& model) {
  const nb::object make = Interop("Node");
  nb::list nodes;
  for (const Node& node : model.program.graph()) {
    nb::list inputs;
    for (const Nodes* used : {&node.inputs(), &node.size_inputs()}) {
      for (const Node* input : *used) {
        if (!input->is_literal()) inputs.append(input->name());
      }
    }
    const bool is_tensor = node.type().is_tensor();
    nodes.append(make(OpcodeOf(node), node.name(), node.is_call() ? node.op().name() : node.name(),
                      nb::tuple(inputs), node.type().is_none() ? "" : node.type().ToString(),
                      is_tensor ? nb::cast(node.type().dtype()) : nb::none(),
                      is_tensor ? ToPython(node.type().shape()) : nb::none()));
  }
  return nodes;
}

template <typename Read>
Model Load(const Read& read) {
  std::optional<Model> model;
  Interruptibly([&] { model = read(); });
  return WithParameterNames(*std::move(model));
}

}  // namespace

Model WithParameterNames(Model model) {
  const std::vector<TreeSpec>& parameters = model.program.argument_structure().children;
  model.parameters.resize(parameters.size());
  for (size_t i = 0, leaf = 0; i < parameters.size(); leaf += parameters[i++].LeafCount()) {
    if (!model.parameters[i].empty()) continue;
    model.parameters[i] = parameters[i].is_leaf()
                              ? model.program.graph().placeholders()[leaf]->name()
                              : absl::StrCat("arg", i + 1);
  }
  return model;
}

std::string PathOf(nb::handle path) {
  const nb::bytes bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(path));
  std::string text(bytes.c_str(), bytes.size());
  if (text.find('\0') != std::string::npos) throw nb::value_error("the path has a null byte");
  return text;
}

void BindPrograms(nb::module_& module) {
  nb::class_<Model>(module, "Program",
                    "A graph with its guards and weights. Calling it runs each op through the "
                    "modes, so a trace records it and `grad` differentiates it.",
                    nb::is_weak_referenceable())
      .def("__call__",
           [](const Model& model, const nb::args& args, const nb::kwargs& kwargs) {
             const Program& program = model.program;
             TreeReader reader(MemoryForCall());
             const std::vector<Tensor> inputs = reader.Match(
                 program.argument_structure(), model.parameters, program.graph(), args, kwargs);
             std::vector<Tensor> results;
             Interruptibly([&] { results = program.Call(inputs); });
             return ToPython(program.result_structure(), std::move(results),
                             AnyLevelActive() ? Family::kOurs : reader.family());
           })
      .def("__str__", [](const Model& model) { return model.program.ToTable(); })
      .def(
          "text", [](const Model& model) { return model.program.ToString(); },
          "The text form, which `load` reads.")
      .def_prop_ro("nodes", NodesOf)
      .def_prop_ro("parameters", [](const Model& model) { return model.parameters; })
      .def_prop_ro("output_names",
                   [](const Model& model) {
                     return model.onnx.outputs.empty() ? model.OutputNames() : model.onnx.outputs;
                   })
      .def_prop_ro("guards",
                   [](const Model& model) {
                     std::vector<std::string> guards;
                     for (const SymBool& guard : model.program.guards())
                       guards.push_back(guard.ToString());
                     return guards;
                   })
      .def(
          "save",
          [](const Model& model, nb::handle path) {
            Interruptibly(
                [&, file = PathOf(path)] { ThrowIfError(Save(file, model.program, model.state)); });
          },
          nb::arg("path"), "Writes one portable file, atomically.");

  module.def("load_file", [](nb::handle path, const std::string& program) {
    return Load([&, file = PathOf(path)] {
      return formats::LoadModel(file, {.native_complex = true, .program = program});
    });
  });
  module.def("load_bytes", [](nb::handle content, const std::string& program) {
    Py_buffer view;
    if (PyObject_GetBuffer(content.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
    const absl::Cleanup release = [&] { PyBuffer_Release(&view); };
    const std::string_view bytes(static_cast<const char*>(view.buf), view.len);
    return Load([&] {
      return ReadModel(formats::CopyBytes(bytes), {.native_complex = true, .program = program});
    });
  });
}

}  // namespace isotrace::python
