// Turns a C++ function with an op's parameters into a function of an OpCall.
#ifndef ISOTRACE_TRACER_OP_FUNCTION_H_
#define ISOTRACE_TRACER_OP_FUNCTION_H_

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace {
namespace internal {

// Hands out a call's arguments in schema order.
class ArgumentReader {
 public:
  explicit ArgumentReader(const OpCall& call) : call_(call) {}

  void Read(Tensor& value);
  void Read(std::vector<Tensor>& value);
  void Read(Attr& value) { value = Next(); }
  void Read(bool& value) { value = Next().boolean(); }
  void Read(int64_t& value) { value = Next().integer(); }
  void Read(double& value) { value = Next().real(); }
  void Read(SymInt& value) { value = Next().size(); }
  void Read(Scalar& value) { value = Next().scalar(); }
  void Read(Shape& value) { value = Next().shape(); }
  void Read(Dims& value) { value = Next().dims(); }
  void Read(DType& value) { value = Next().dtype(); }
  void Read(std::string& value) { value = Next().string(); }
  template <typename T>
  void Read(std::optional<T>& value) {
    if (Next().is_none()) return;
    --attr_;
    Read(value.emplace());
  }

 private:
  const Attr& Next();

  const OpCall& call_;
  size_t input_ = 0;
  size_t attr_ = 0;
};

template <typename Result>
Tensors ToTensors(Result result) {
  if constexpr (std::convertible_to<Result, Tensor>) {
    return {std::move(result)};
  } else {
    return {result.begin(), result.end()};
  }
}

template <typename F, typename Result, typename... Params>
Tensors CallWithArguments(const F& function, const OpCall& call,
                          std::function<Result(Params...)>* /*signature*/) {
  std::tuple<std::remove_cvref_t<Params>...> arguments;
  ArgumentReader reader(call);
  std::apply([&](auto&... argument) { (reader.Read(argument), ...); }, arguments);
  return ToTensors(std::apply(function, arguments));
}

}  // namespace internal

// Made from a function that takes either the OpCall or the op's arguments in schema order, as in
// `[](Tensor x, int64_t dim) { ... }`. It returns a Tensor, or a list of them.
//
//   Tensor[]: std::vector<Tensor>   int: int64_t   int[]: Dims   SymInt[]: Shape   float: double
//   str: std::string   T?: std::optional<T>, or an undefined Tensor
class OpFunction {
 public:
  template <typename F>
    requires(!std::same_as<F, OpFunction>)
  OpFunction(F function)
      : function_([function = std::move(function)](const OpCall& call) {
          if constexpr (std::invocable<const F&, const OpCall&>) {
            return internal::ToTensors(function(call));
          } else {
            return internal::CallWithArguments(
                function, call, static_cast<decltype(std::function(function))*>(nullptr));
          }
        }) {}

  Tensors operator()(const OpCall& call) const { return function_(call); }

 private:
  std::function<Tensors(const OpCall&)> function_;
};

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OP_FUNCTION_H_
