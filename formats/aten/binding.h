// The table that maps ATen's overloads to op functions.
#ifndef ISOTRACE_FORMATS_ATEN_BINDING_H_
#define ISOTRACE_FORMATS_ATEN_BINDING_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/formats/aten/call.h"
#include "isotrace/tracer/op_call.h"

namespace isotrace::aten {

// Whether, in PyTorch, the results share memory with the first argument, so that an in-place change
// to one shows in the other. If that argument is a list, each result shares with its own element.
enum class Aliasing : uint8_t {
  kNever,
  // Always. The binding only moves, negates or conjugates elements, whatever their dtype, or else
  // gives another dtype and has a `write_back`.
  kView,
  kIfSame,   // If the binding returns that very tensor, as dropout's does outside training.
  kReshape,  // A view if the argument's strides allow one, and otherwise a copy.
  kConvert,  // The argument itself, unless the dtype or the strides differ or `copy` is set.
};

struct Binding {
  // One overload, or several with spaces between: "add.Tensor add.Scalar". ".default" is optional.
  std::string_view names;
  Result (*function)(const Call&);
  Aliasing aliasing = Aliasing::kNever;
  // For a view: the first argument with the part that is result number `result` replaced. Without
  // it, the reader scatters element by element, which is slower.
  Tensor (*write_back)(const Call&, size_t result, const Tensor& changed) = nullptr;
};

// A file's bindings, which a global of this type adds to the table:
//
//   const Family kActivations = {
//       {"relu", [](const Call& c) -> Result { return relu(c.tensor("self")); }},
//   };
//
// An in-place overload needs no entry if it is named like its functional form: add_.Tensor, or
// __iand__.Tensor. Otherwise list it, as in "pow.Tensor_Scalar pow_.Scalar", and return the new
// value. The reader converts that to the first argument's dtype and writes it there.
class Family {
 public:
  Family(std::initializer_list<Binding> bindings);
};

struct Overload {
  bool exists() const { return binding != nullptr || registered != nullptr; }
  Result Run(const Call& call) const;

  const Binding* binding = nullptr;
  bool in_place = false;
  Aliasing aliasing = Aliasing::kNever;  // The binding's, but never for a form such as view_copy.
  bool has_outs =
      false;  // Its last arguments take the results. The binding is the functional form's.
  const Op* registered = nullptr;  // In place of a binding, the user's op of that name.
};

// `name` is as in "add.Tensor" or "relu_.default". An op outside ATen has its namespace before it,
// as in "prims::convert_element_type.default". A _foreach_ op gives what its elements call.
Overload FindOverload(std::string_view name);

// Every name of every entry, sorted and without ".default". One that is bound twice appears twice.
std::vector<std::string> BoundNames();

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_BINDING_H_
