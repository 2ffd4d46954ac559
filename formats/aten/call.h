// One call of an ATen overload, as its binding sees it.
#ifndef ISOTRACE_FORMATS_ATEN_CALL_H_
#define ISOTRACE_FORMATS_ATEN_CALL_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "isotrace/tracer/tensor.h"

namespace isotrace::aten {

struct Argument {
  enum class Kind : uint8_t {
    kNone,
    kValue,  // A tensor or a number, as the only element of `values`.
    kList,   // Of tensors, some perhaps undefined, or of numbers.
    kString,
    kDType,
    kPlacement,  // A device, a layout or a memory format. None of them changes a value.
  };

  std::string_view name;
  Kind kind = Kind::kNone;
  std::vector<Tensor> values;
  std::string_view text;
  DType dtype = DType::kFloat32;

  // What the binding did with it.
  mutable bool read = false;
  mutable Tensor overwritten;
};

// Gives arguments by their names in ATen's schema. An exporter leaves out those at their defaults,
// so a getter takes the default as `otherwise`, which also stands for None. Without one, a missing
// argument is an error. So is one of another kind.
//
// An argument that the binding never reads makes the call unsupported, unless it is None, a device,
// a layout, a memory format or `pin_memory`.
class Call {
 public:
  Call(std::vector<Argument> arguments, std::vector<Type> recorded);

  // Whether it is given, and is not None.
  bool has(std::string_view name) const;
  // Whether any of these holds a number that the model computes in each run, from sizes or data.
  // Only a Scalar or a SymInt of the schema can: the exporter fixes a float or an int.
  bool computed(std::initializer_list<std::string_view> names) const;

  // A number counts as a tensor: see Tensor::Number. So this also reads a Scalar that is only used
  // as an operand, and unlike `scalar` it then accepts a computed float, which has rank 0.
  Tensor tensor(std::string_view name) const;
  Tensor tensor(std::string_view name, const Scalar& otherwise) const;
  // Undefined if it is absent.
  Tensor optional_tensor(std::string_view name) const;
  // A None in the list is an undefined tensor.
  std::vector<Tensor> tensors(std::string_view name) const;

  Scalar scalar(std::string_view name) const;
  Scalar scalar(std::string_view name, const Scalar& otherwise) const;
  std::optional<Scalar> optional_scalar(std::string_view name) const;

  bool boolean(std::string_view name) const;
  bool boolean(std::string_view name, bool otherwise) const;

  // These fix a symbolic size, or fail. Read a SymInt of the schema with `size`.
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t otherwise) const;
  std::optional<int64_t> optional_integer(std::string_view name) const;

  SymInt size(std::string_view name) const;
  SymInt size(std::string_view name, const SymInt& otherwise) const;
  std::optional<SymInt> optional_size(std::string_view name) const;

  double real(std::string_view name) const;
  double real(std::string_view name, double otherwise) const;
  std::optional<double> optional_real(std::string_view name) const;

  // int[] or bool[], SymInt[] and float[]. A lone number counts as a list of one.
  Dims dims(std::string_view name) const;
  Dims dims(std::string_view name, const Dims& otherwise) const;
  Shape shape(std::string_view name) const;
  Shape shape(std::string_view name, const Shape& otherwise) const;
  // Empty if it is absent.
  std::vector<double> reals(std::string_view name) const;

  bool is_string(std::string_view name) const;
  std::string string(std::string_view name) const;
  std::string string(std::string_view name, std::string_view otherwise) const;

  // The reader writes to an `out` tensor itself, and leaves its dtype under that name.
  DType dtype(std::string_view name) const;
  DType dtype(std::string_view name, DType otherwise) const;
  std::optional<DType> optional_dtype(std::string_view name) const;

  // For arguments that cannot change the results.
  void Ignore(std::initializer_list<std::string_view> names) const;

  // For an op that changes a tensor argument besides returning results, as batch_norm does its
  // running statistics. An in-place form such as add_ does not need it.
  void Overwrite(std::string_view name, Tensor value) const;

  // The type that the exporter recorded for a result: of none if it has a size that depends on
  // data. The reader checks results against it, so use it only for what no argument tells.
  const Type& recorded(size_t result = 0) const;
  int64_t result_count() const { return std::ssize(recorded_); }

  // What follows is for the reader.

  const std::vector<Argument>& arguments() const { return arguments_; }
  Call With(std::vector<Argument> arguments) const { return {std::move(arguments), recorded_}; }
  // Refuses the call for the first argument that is unread and matters.
  void CheckAllRead() const;

 private:
  // Null if it is absent or None.
  const Argument* Find(std::string_view name) const;
  const Argument& Get(std::string_view name, Argument::Kind kind) const;
  std::vector<Scalar> Numbers(std::string_view name) const;

  std::vector<Argument> arguments_;
  std::vector<Type> recorded_;
};

// Reports the call as unsupported: "<op> with <feature>: <advice>". For example,
// Refuse("mode='bicubic'", "use 'bilinear'").
[[noreturn]] void Refuse(std::string_view feature, std::string_view advice = "");

// A call's results, in order: `return x;` or `return {values, indices};`. An undefined tensor, or a
// list that ends early, stands for a result that is not computed. Only using that is unsupported.
struct Result {
  Result() = default;
  Result(Tensor tensor) : values{std::move(tensor)} {}
  Result(const SymInt& size) : values{Tensor::Number(size)} {}
  Result(std::initializer_list<Tensor> tensors) : values(tensors) {}
  Result(std::vector<Tensor> tensors) : values(std::move(tensors)) {}
  Result(const Tensors& tensors) : values(tensors.begin(), tensors.end()) {}
  Result(const std::pair<Tensor, Tensor>& pair) : values{pair.first, pair.second} {}

  std::vector<Tensor> values;
};

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_CALL_H_
