#include "isotrace/tests/nesting/oracle.h"

#include <utility>

#include "isotrace/tests/nesting/array.h"
#include "isotrace/tests/nesting/evaluate.h"

namespace isotrace::nesting {
namespace oracle {
namespace {

using Arrays = std::vector<Array>;
using ArrayCall = Call<Array>;

Array Filled(const Index& sizes, const Jet& value) {
  return {sizes, [&](const Index& /*index*/) { return value; }};
}

bool Holds(const Array& x) {
  const double gap = Total(x).value() - kThreshold;
  Conditioning::Current().NoteChoice(gap);
  return gap > 0;
}

// An empty array gives zeros, on which a body can show the shapes of its results.
Array Row(const Array& x, int64_t dim, int64_t row) {
  return {Without(x.sizes(), dim),
          [&](const Index& i) { return x.size(dim) == 0 ? Jet() : x[Inserted(i, dim, row)]; }};
}

// Stacks the first `count` of `rows`, of which there is at least one.
Arrays Stack(const std::vector<Arrays>& rows, int64_t count, int64_t dim) {
  Arrays stacked;
  for (size_t result = 0; result < rows[0].size(); ++result) {
    stacked.emplace_back(Inserted(rows[0][result].sizes(), dim, count),
                         [&](const Index& i) { return rows[i[dim]][result][Without(i, dim)]; });
  }
  return stacked;
}

// One forward pass for each element.
Arrays PlainGrad(const ArrayCall& call) {
  const int64_t level = call.numbers[1];
  Arrays gradients;
  for (size_t which = call.numbers[0]; which < call.inputs.size(); ++which) {
    const Array& x = call.inputs[which];
    gradients.emplace_back(x.sizes(), [&](const Index& moved) {
      Arrays arguments = call.inputs;
      arguments[which] = Array(x.sizes(), [&](const Index& i) {
        return i == moved ? x[i] + Jet::Infinitesimal(level) : x[i];
      });
      return Total(call.bodies[0](arguments)[0]).Derivative(level);
    });
  }
  return gradients;
}

Arrays PlainJvp(const ArrayCall& call) {
  const int64_t level = call.numbers[0];
  const Array unit = Filled({}, Jet::Infinitesimal(level));
  Arrays arguments = Take(call.inputs, call.inputs.size() / 2), values, tangents;
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = arguments[i] + unit * call.inputs[arguments.size() + i];
  for (const Array& result : call.bodies[0](arguments)) {
    tangents.push_back(Map(result, [&](const Jet& a) { return a.Derivative(level); }));
    values.push_back(result - unit * tangents.back());
  }
  return Chain(values, tangents);
}

Arrays PlainVmap(const ArrayCall& call) {
  const size_t mapped = call.numbers[0] < 0 ? 1 : 0;
  const int64_t count = call.inputs[mapped].size(call.numbers[mapped]);
  std::vector<Arrays> rows(std::max<int64_t>(count, 1));
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    Arrays arguments = call.inputs;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (call.numbers[i] >= 0) arguments[i] = Row(arguments[i], call.numbers[i], row);
    }
    rows[row] = call.bodies[0](arguments);
  }
  return Stack(rows, count, call.numbers[2]);
}

Arrays PlainScan(const ArrayCall& call) {
  const size_t carries = call.numbers[0];
  const int64_t count = call.inputs[carries].size(0);
  Arrays carry = Take(call.inputs, carries);
  std::vector<Arrays> rows(std::max<int64_t>(count, 1));
  for (int64_t step = 0; step < std::ssize(rows); ++step) {
    const int64_t row = call.numbers[1] != 0 ? std::ssize(rows) - 1 - step : step;
    Arrays arguments = carry;
    for (const Array& x : Drop(call.inputs, carries)) arguments.push_back(Row(x, 0, row));
    const Arrays next = call.bodies[0](arguments);
    if (count > 0) carry = Take(next, carries);
    rows[row] = Drop(next, carries);
  }
  return Chain(carry, Stack(rows, count, 0));
}

Arrays PlainOther(const ArrayCall& call) {
  const auto& [kind, inputs, numbers, sizes, bodies] = call;
  switch (kind) {
    case Kind::kOnes:
      return {Filled(IndexOf(sizes), {{1}})};
    case Kind::kUnusedTrace:
      return {};
    case Kind::kGrad:
      return PlainGrad(call);
    case Kind::kJvp:
      return PlainJvp(call);
    case Kind::kVmap:
      return PlainVmap(call);
    case Kind::kCond:
      return bodies[(sizes.empty() ? Holds(inputs[0]) : sizes[0].value() > 2) ? 0 : 1](
          Drop(inputs, 1));
    case Kind::kScan:
      return PlainScan(call);
    case Kind::kWhile:
      return bodies[0](Holds(inputs[0]) ? bodies[0](inputs) : inputs);
    default:
      return bodies[0](inputs);
  }
}

}  // namespace
}  // namespace oracle

Expectation Predict(const Body& body, const std::vector<Tensor>& arguments) {
  oracle::Conditioning& conditioning = oracle::Conditioning::Current() = {};
  oracle::Arrays arrays;
  for (const Tensor& argument : arguments) {
    int64_t next = 0;
    arrays.emplace_back(oracle::IndexOf(argument.shape()), [&](const oracle::Index& /*index*/) {
      return Jet{{argument.ElementAt(next++).ToDouble()}};
    });
  }
  std::vector<Tensor> results;
  for (const oracle::Array& result : Evaluate<oracle::Array>(body, arrays, oracle::PlainOther)) {
    std::vector<double> values;
    for (const Jet& element : result.elements()) values.push_back(element.value());
    results.push_back(Tensor::FromVector(values, {result.sizes().begin(), result.sizes().end()}));
  }
  const bool explodes = conditioning.largest > 1e4;
  return {std::move(results), conditioning.largest, conditioning.close_call || explodes};
}

}  // namespace isotrace::nesting
