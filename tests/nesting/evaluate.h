// Runs a body on tensors or on the oracle's arrays, whose ops have the same names.
#ifndef ISOTRACE_TESTS_NESTING_EVALUATE_H_
#define ISOTRACE_TESTS_NESTING_EVALUATE_H_

#include <functional>
#include <optional>
#include <vector>

#include "isotrace/ir/type.h"
#include "isotrace/tests/nesting/nesting.h"

namespace isotrace::nesting {

template <typename T>
using Function = std::function<std::vector<T>(const std::vector<T>&)>;

// A step with its operands looked up, and its bodies closed over the stack.
template <typename T>
struct Call {
  Kind kind;
  std::vector<T> inputs;
  std::vector<int64_t> numbers;
  Shape sizes;
  std::vector<Function<T>> bodies;
};

template <typename T>
std::vector<T> Take(const std::vector<T>& list, size_t count) {
  return {list.begin(), list.begin() + count};
}
template <typename T>
std::vector<T> Drop(const std::vector<T>& list, size_t count) {
  return {list.begin() + count, list.end()};
}
template <typename T>
std::vector<T> Chain(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Gives nothing for a step that is not the same call on both sides.
template <typename T>
std::optional<T> RunOp(const Call<T>& call) {
  const auto& [kind, x, n, sizes, bodies] = call;
  switch (kind) {
    case Kind::kTanh:
      return tanh(x[0]);
    case Kind::kSin:
      return sin(x[0]);
    case Kind::kAdd:
      return x[0] + x[1];
    case Kind::kSub:
      return x[0] - x[1];
    case Kind::kMul:
      return x[0] * x[1];
    case Kind::kDivideBySize:
      return x[0] / sizes[0];
    case Kind::kSum:
      return sum(x[0], n[0], n[1] != 0);
    case Kind::kAmax:
      return amax(x[0], n[0], n[1] != 0);
    case Kind::kSoftmax:
      return softmax(x[0], n[0]);
    case Kind::kCumsum:
      return cumsum(x[0], n[0]);
    case Kind::kMatmul:
      return matmul(x[0], x[1]);
    case Kind::kTranspose:
      return transpose(x[0], n[0], n[1]);
    case Kind::kUnsqueeze:
      return unsqueeze(x[0], n[0]);
    case Kind::kReshape:
      return reshape(x[0], sizes);
    case Kind::kExpand:
      return expand(x[0], sizes);
    case Kind::kSlice:
      return slice(x[0], n[0], sizes[0], sizes.size() > 1 ? std::optional(sizes[1]) : std::nullopt,
                   n[1]);
    case Kind::kNarrow:
      return narrow(x[0], n[0], sizes[0], sizes[1]);
    case Kind::kCat:
      return cat(x, n[0]);
    default:
      return std::nullopt;
  }
}

// `stack` ends with the body's arguments. `run_other` does the steps that RunOp does not.
template <typename T>
std::vector<T> Evaluate(const Body& body, std::vector<T> stack,
                        const std::function<std::vector<T>(const Call<T>&)>& run_other) {
  const auto look_up = [&](const std::vector<Value>& values) {
    std::vector<T> found;
    found.reserve(values.size());
    for (const Value value : values) found.push_back(stack.at(value));
    return found;
  };
  for (const Step& step : body.steps) {
    Call<T> call{step.kind, look_up(step.inputs), step.numbers};
    for (const auto& [of, dim, divisor, offset] : step.sizes)
      call.sizes.push_back(of ? stack.at(*of).size(dim) / divisor + offset : offset);
    for (const Body& inner : step.bodies) {
      call.bodies.emplace_back([&](const std::vector<T>& arguments) {
        return Evaluate(inner, Chain(stack, arguments), run_other);
      });
    }
    if (std::optional<T> result = RunOp(call)) {
      stack.push_back(*std::move(result));
    } else {
      for (T& each : run_other(call)) stack.push_back(std::move(each));
    }
  }
  return look_up(body.results);
}

}  // namespace isotrace::nesting

#endif  // ISOTRACE_TESTS_NESTING_EVALUATE_H_
