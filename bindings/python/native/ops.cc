#include "isotrace/bindings/python/native/ops.h"

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "isotrace/bindings/python/native/values.h"
#include "isotrace/ir/graph.h"
#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/op_function.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"

namespace isotrace::python {
namespace {

using enum Param::Kind;
using OptionalSize = std::optional<SymInt>;

template <Tensor (*kFunction)(const Operand&)>
Tensor Unary(const Tensor& x) {
  return kFunction(x);
}
template <Tensor (*kFunction)(const Operand&, const Operand&)>
Tensor Binary(const Tensor& a, const Tensor& b) {
  return kFunction(a, b);
}
template <Tensor (*kFunction)(const Operand&, int64_t, const Operand&)>
Tensor Reading(const Tensor& x, int64_t dim, const Tensor& index) {
  return kFunction(x, dim, index);
}
template <Tensor (*kFunction)(const Operand&, int64_t, const Operand&, const Operand&)>
Tensor Writing(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  return kFunction(x, dim, index, source);
}
template <Tensor (*kFunction)(const Operand&, std::optional<int64_t>, bool)>
Tensor Position(const Tensor& x, std::optional<int64_t> dim, bool keepdim) {
  return kFunction(x, dim, keepdim);
}

// The op functions that accept more than their ops' schemas do. Any other only dispatches its op.
const std::map<std::string_view, OpFunction>& WiderFunctions() {
  static const auto* const functions = new std::map<std::string_view, OpFunction>{
      {"argmax", Position<argmax>},
      {"argmin", Position<argmin>},
      {"bitwise_and", Binary<bitwise_and>},
      {"bitwise_or", Binary<bitwise_or>},
      {"bitwise_xor", Binary<bitwise_xor>},
      {"cat", [](const std::vector<Tensor>& parts, int64_t dim) { return cat(parts, dim); }},
      {"cumsum", [](const Tensor& x, int64_t dim) { return cumsum(x, dim); }},
      {"dropout", [](const Tensor& x, double p) { return dropout(x, p); }},
      {"full", [](const Shape& shape, const Scalar& value,
                  std::optional<DType> dtype) { return full(shape, value, dtype); }},
      {"gather", Reading<gather>},
      {"index", [](const Tensor& x,
                   const std::vector<Tensor>& indices) { return index(Operand(x), indices); }},
      {"index_add", Writing<index_add>},
      {"index_copy", Writing<index_copy>},
      {"index_put", [](const Tensor& x, const std::vector<Tensor>& indices, const Tensor& values,
                       bool add) { return index_put(x, indices, values, add); }},
      {"index_select", Reading<index_select>},
      {"iso::conj", Unary<conj>},
      {"iso::imag", Unary<imag>},
      {"iso::real", Unary<real>},
      {"linear", [](const Tensor& x, const Tensor& weight,
                    const Tensor& bias) { return linear(x, weight, bias); }},
      {"matmul", Binary<matmul>},
      {"pad", [](const Tensor& x, const Shape& amounts,
                 const std::string& mode) { return pad(x, amounts, mode); }},
      {"scatter", Writing<scatter>},
      {"scatter_add", Writing<scatter_add>},
      {"slice_scatter",
       [](const Tensor& x, const Tensor& source, int64_t dim, const OptionalSize& start,
          const OptionalSize& end,
          int64_t step) { return slice_scatter(x, source, dim, start, end, step); }},
      {"squeeze", [](const Tensor& x,
                     const Dims& dims) { return dims.empty() ? squeeze(x) : squeeze(x, dims); }},
      {"to", [](const Tensor& x, DType dtype) { return to(x, dtype); }},
  };
  return *functions;
}

Attr ToAttr(Param::Kind kind, nb::handle value) {
  const bool is_list = kind == kIntList || kind == kSymIntList;
  if (value.is_none()) return is_list ? Attr(Shape()) : Attr();
  const std::optional<Scalar> number = ReadNumber(value);
  // A symbolic size in place of a plain integer is fixed, under a guard.
  const auto size = [&](nb::handle item) -> SymInt {
    return kind == kInt || kind == kIntList ? ToSize(item).value() : ToSize(item);
  };
  if (is_list) {
    if (number) return Shape{size(value)};
    Shape sizes;
    for (const nb::handle item : value) sizes.push_back(size(item));
    return sizes;
  }
  if (kind == kInt || kind == kSymInt) return size(value);
  if (kind == kDType) return ToDType(value);
  if (kind == kString && PyUnicode_Check(value.ptr())) return nb::cast<std::string>(value);
  if (!number || kind == kString || kind == kGraph)
    throw nb::type_error(absl::StrCat("it cannot be a ", nb::inst_name(value).c_str()).c_str());
  return kind == kBool    ? Attr(number->ToDouble() != 0)
         : kind == kFloat ? Attr(number->ToDouble())
                          : Attr(*number);
}

Tensor OperandOrNone(nb::handle value) { return value.is_none() ? Tensor() : ToOperand(value); }

OpCall ToCall(const Op& op, const nb::args& arguments) {
  if (arguments.size() != op.params().size()) throw nb::type_error(op.schema().c_str());
  OpCall call{op};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = op.params()[i];
    try {
      if (param.kind == kTensor) {
        call.inputs.push_back(OperandOrNone(arguments[i]));
        if (!param.optional && !call.inputs.back().defined())
          throw nb::type_error("it cannot be None");
      } else if (param.kind == kTensorList) {
        for (const nb::handle item : arguments[i]) call.inputs.push_back(OperandOrNone(item));
      } else {
        call.attrs.push_back(ToAttr(param.kind, arguments[i]));
      }
    } catch (const nb::builtin_exception& error) {
      throw nb::type_error(
          absl::StrCat(op.name(), ", argument '", param.name, "': ", error.what()).c_str());
    }
  }
  return call;
}

nb::object FromResults(const Op& op, const Tensors& results) {
  if (!op.returns_tuple()) return ToPython(results.at(0));
  nb::list list;
  for (const Tensor& result : results) list.append(ToPython(result));
  return nb::tuple(list);
}

nb::object FromAttr(const Attr& attr) {
  if (const auto* number = std::get_if<Scalar>(&attr.value())) return ToPython(*number);
  if (const auto* sizes = std::get_if<Shape>(&attr.value())) return ToPython(*sizes);
  if (const auto* dtype = std::get_if<DType>(&attr.value())) return nb::cast(*dtype);
  if (attr.is_none()) return nb::none();
  return nb::cast(attr.is_graph() ? attr.graph()->ToString() : attr.string());
}

}  // namespace

Tensors ToResults(const OpCall& call, nb::handle results) {
  if (results.is_none())
    throw nb::type_error(
        "a mode's `handle` must return the results, as `return call.dispatch()` does");
  if (!call.op.returns_tuple()) return {ToOperand(results)};
  Tensors tensors;
  for (const nb::handle result : results) tensors.push_back(ToOperand(result));
  return tensors;
}

void BindOps(nb::module_& module) {
  module.def("call", [](std::string_view name, const nb::args& arguments) {
    const OpCall call = ToCall(Op::Named(name), arguments);
    const auto wider = WiderFunctions().find(name);
    return FromResults(call.op,
                       wider == WiderFunctions().end() ? Dispatch(call) : wider->second(call));
  });
  module.def("schemas", [] {
    nb::list schemas;
    for (const Op* op : Op::All()) {
      if (!op->traits().structural)
        schemas.append(nb::make_tuple(op->schema(), op->is_composite()));
    }
    return schemas;
  });
  module.def("manual_seed", manual_seed, nb::arg("seed"),
             "Seeds the generator that random ops draw from.");

  nb::class_<OpCall>(module, "OpCall", "One call of an op, as a mode sees it.")
      .def_prop_ro("name", &OpCall::name)
      .def_prop_ro("inputs",
                   [](const OpCall& call) {
                     nb::list inputs;
                     for (const Tensor& input : call.inputs) inputs.append(ToPython(input));
                     return nb::tuple(inputs);
                   })
      .def_prop_ro("attrs",
                   [](const OpCall& call) {
                     nb::dict attrs;
                     for (const Param& param : call.op.params()) {
                       if (!param.is_operand())
                         attrs[param.name.c_str()] = FromAttr(call.attr(param.name));
                     }
                     return attrs;
                   })
      .def(
          "dispatch",
          [](const OpCall& call, const nb::args& inputs) {
            Tensors others;
            for (const nb::handle input : inputs) others.push_back(OperandOrNone(input));
            return FromResults(call.op, Dispatch(others.empty() ? call : call.With(others)));
          },
          "Lets the call go on to the modes below, on its own inputs or on those given.")
      .def("__repr__", &OpCall::ToString);
}

}  // namespace isotrace::python
