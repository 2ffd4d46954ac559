#include <tuple>
#include <utility>

#include "isotrace/tests/transforms/cases.h"
#include "isotrace/tracer/control_flow.h"

namespace isotrace {
namespace {

using X = const Values&;
using D = Draw&;

// The second result depends on an input in one branch only.
Example Branches(D d) {
  const Shape shape = d.Sizes();
  return {{d.Real({}), d.Real(shape), d.Real(d.Within(shape))}, [](X x) {
            const auto yes = [&](X y) { return Values{sin(y[0]) * x[2], zeros_like(x[2])}; };
            const auto no = [&](X y) { return Values{y[0] * y[0] * x[0], exp(x[2])}; };
            return Cond(x[0] > 0, yes, no, Values{x[1]});
          }};
}

// Each branch is NaN, or an error, on the inputs that take the other.
Example GuardedBranches(D d) {
  return {{d.Real({}), d.Real({3})}, [](X x) {
            const auto yes = [&] { return Values{sqrt(x[0] + 0.1) * x[1]}; };
            const auto no = [&] {
              const Tensor index = expand(to(x[0] > 0, DType::kInt64) * 99, {3});
              return Values{log(0.1 - x[0]) * index_select(x[1], 0, index)};
            };
            return Cond(x[0] > 0, yes, no);
          }};
}

// Dependence reaches the second carry only after a step, and an integer is carried too.
Example ScannedRecurrence(D d) {
  const int64_t length = d.Int(0, 4), width = d.Int(1, 3);
  return {{d.Real({width}), d.Real({width}), d.Real({length, width}), d.Real({width, width})},
          [reverse = d.Coin()](X x) {
            const auto step = [&](X carry, X row) {
              const Tensor next = tanh(matmul(x[3], carry[0]) + row[0]);
              return std::pair(Values{next, carry[1] * cos(carry[0]), carry[2] + 1},
                               Values{carry[1] * carry[2], sum(row[0] * row[0]), carry[2]});
            };
            const Values start = {x[0], x[1], zeros({}, DType::kInt64)};
            return Flatten(Scan(step, start, Values{x[2]}, {.reverse = reverse})).leaves;
          }};
}

Example Nested(D d) {
  return {{d.Real({2}), d.Real({2, 3, 2}), d.Real({})}, [](X x) {
            const auto inner = [&](X carry, X row) {
              const auto yes = [&] { return Values{dropout(carry[0], 0.3) * row[0]}; };
              const auto no = [&] { return Values{sin(carry[0] * x[2])}; };
              return std::pair(Cond(sum(row[0]) > 0, yes, no), carry);
            };
            const auto outer = [&](X carry, X row) { return Scan(inner, carry, row); };
            return Flatten(Scan(outer, Values{x[0]}, Values{x[1]})).leaves;
          }};
}

// An example that went on after its last step would index out of range.
Example Loop(D d) {
  return {{d.Real({2}), d.Real({2}), d.Real({4}), d.Index({}, 5)}, [](X x) {
            const auto test = [&](X carry) { return carry[2] < x[3]; };
            const auto step = [&](X carry) {
              const Tensor weight = index_select(x[2], 0, reshape(carry[2] + 4 - x[3], {1}));
              return Values{sin(carry[0] * weight), carry[1] + carry[0], carry[2] + 1};
            };
            return While(test, step, Values{x[0], x[1], zeros({}, DType::kInt64)});
          }};
}

// One inside another, with random numbers, a value that is closed over and a result that is an
// integer.
Example Checkpointed(D d) {
  const Shape shape = d.Sizes();
  return {{d.Real(shape), d.Real(d.Within(shape))}, [](X x) {
            const auto inner =
                Checkpoint([&](const Tensor& y) { return dropout(sin(y * x[1]), 0.3); });
            const auto outer = Checkpoint(
                [&](const Tensor& y) { return Values{inner(exp(y)) * y, y > 0, cos(x[1])}; });
            return outer(x[0]);
          }};
}

}  // namespace

std::vector<Case> ControlFlowCases() {
  return {{"cond", Branches},          {"guarded_cond", GuardedBranches},
          {"scan", ScannedRecurrence}, {"nested", Nested},
          {"while_loop", Loop},        {"checkpoint", Checkpointed}};
}

}  // namespace isotrace
