#include "isotrace/tests/support/random_program.h"

#include <random>

#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

// Makes a matrix from two, given a small number.
using Step = Tensor (*)(const Tensor& x, const Tensor& y, int64_t k);

Tensor Corner(const Tensor& x, const SymInt& rows, const SymInt& columns) {
  return narrow(narrow(x, 0, 0, rows), 1, 0, columns);
}

const std::vector<Step>& SafeSteps() {
  using T = const Tensor&;
  static const std::vector<Step> steps = {
      [](T x, T, int64_t k) { return sin(x) * (k + 0.5); },
      [](T x, T y, int64_t) { return gelu(x) + tanh(sum(y)); },
      [](T x, T, int64_t) { return transpose(x, 0, 1); },
      [](T x, T, int64_t k) { return cat({x, cos(x)}, k % 2); },
      [](T x, T, int64_t k) { return slice(x, k % 2, k - 1, {}, 1 + k / 2); },
      [](T x, T y, int64_t k) { return slice(x, k % 2, 0, y.size(0) / 2 + k); },
      [](T x, T, int64_t) { return reshape(x, {1, x.numel()}); },
      [](T x, T, int64_t k) { return x - sum(x, k % 2, true); },
      [](T x, T, int64_t) { return tanh(matmul(x, transpose(x, 0, 1))); },
      [](T x, T y, int64_t k) {
        return ones({x.size(0) % 3 + k, sym_min(y.size(1), 4)}) / (x.size(1) + 1);
      },
      [](T x, T, int64_t k) {
        return x * Tensor::FromVector<float>({static_cast<float>(k) - 1.5F});
      },
      [](T x, T, int64_t) { return dropout(x, 0.25); },
      [](T x, T y, int64_t) {
        const SymInt rows = sym_min(x.size(0), y.size(0)), columns = sym_min(x.size(1), y.size(1));
        return Corner(x, rows, columns) - Corner(y, rows, columns);
      },
      [](T x, T, int64_t) {
        const Tensor kept = masked_select(x, x > 0);
        return x + sum(kept) / (kept.size(0) + 1);
      },
      [](T x, T y, int64_t) {
        return Cond(
            sum(y) > 0, [&](T v) { return v + sum(y); }, [&](T v) { return v * y.size(0); }, x);
      },
      [](T x, T y, int64_t k) {
        const auto body = [&](T carry, T row) {
          return std::pair(tanh(carry + row), carry * sum(y));
        };
        return Scan(body, zeros({x.size(1)}), x, {.reverse = k % 2 == 1}).second;
      },
      [](T x, T, int64_t k) { return x.size(0) > k + 1 ? sigmoid(x) : -x; },
      [](T x, T y, int64_t) { return (x.size(1) + y.size(0)) % 2 == 0 ? abs(x) : x + 1; },
  };
  return steps;
}

const std::vector<Step>& RiskySteps() {
  using T = const Tensor&;
  static const std::vector<Step> steps = {
      [](T x, T y, int64_t) { return x * y; },
      [](T x, T y, int64_t) { return tanh(matmul(x, y)); },
      [](T x, T, int64_t) { return reshape(x, {-1, 2}); },
      [](T x, T y, int64_t k) { return cat({x, y}, k % 2); },
      [](T x, T, int64_t k) { return unsqueeze(select(x, 0, k - 2), 0); },
      [](T x, T, int64_t k) { return softmax(x, k % 2) + amax(x, k % 2, true); },
  };
  return steps;
}

}  // namespace

std::vector<Tensor> RandomProgram::operator()(const Tensor& a, const Tensor& b) const {
  std::mt19937 random(seed);
  std::vector<Tensor> values = {a, b};
  for (int i = 0; i < steps; ++i) {
    if (before_step) before_step(values);
    const std::vector<Step>& choices = risky && random() % 5 == 0 ? RiskySteps() : SafeSteps();
    const Step step = choices[random() % choices.size()];
    const Tensor x = values[random() % values.size()], y = values[random() % values.size()];
    values.push_back(step(x, y, static_cast<int64_t>(random() % 4)));
  }
  return {values.begin() + 2, values.end()};
}

}  // namespace isotrace
