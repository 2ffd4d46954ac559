#include "isotrace/tracer/ops/nn/recurrent.h"

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

// h, and for an LSTM then c.
using State = std::vector<Tensor>;

struct Cell {
  const char* name;
  int64_t gates;
  // The next state, from the gates' terms for the input and for h.
  State (*step)(const Tensor& from_input, const Tensor& from_hidden, const State& state);
};

std::vector<Tensor> Gates(const Tensor& all, int64_t count) {
  return split_with_sizes(all, Shape(count, all.size(-1) / count), -1);
}

State TanhStep(const Tensor& from_input, const Tensor& from_hidden, const State& /*state*/) {
  return {tanh(from_input + from_hidden)};
}

State ReluStep(const Tensor& from_input, const Tensor& from_hidden, const State& /*state*/) {
  return {relu(from_input + from_hidden)};
}

State GruStep(const Tensor& from_input, const Tensor& from_hidden, const State& state) {
  const std::vector<Tensor> x = Gates(from_input, 3), h = Gates(from_hidden, 3);
  const Tensor reset = sigmoid(x[0] + h[0]), keep = sigmoid(x[1] + h[1]);
  const Tensor candidate = tanh(x[2] + reset * h[2]);
  return {candidate + keep * (state[0] - candidate)};
}

State LstmStep(const Tensor& from_input, const Tensor& from_hidden, const State& state) {
  const std::vector<Tensor> gates = Gates(from_input + from_hidden, 4);
  const Tensor c = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(c), c};
}

constexpr Cell kTanhCell = {"rnn_tanh", 1, TanhStep}, kReluCell = {"rnn_relu", 1, ReluStep},
               kGru = {"gru", 3, GruStep}, kLstm = {"lstm", 4, LstmStep};

State CellStep(const Cell& cell, const Tensor& from_input, const State& state,
               const RecurrentWeights& weights) {
  const Tensor from_hidden = linear(state[0], weights.hidden, weights.hidden_bias);
  const Shape gates = nn::Resized(state.back(), -1, state.back().size(-1) * cell.gates);
  for (const Tensor& terms : {from_input, from_hidden}) {
    ExpectEqual(
        terms.shape(), gates,
        absl::StrCat(cell.name, ": the gates' shapes by the weights and by the state").c_str());
  }
  State next = cell.step(from_input, from_hidden, state);
  if (weights.projection.defined()) next[0] = linear(next[0], weights.projection);
  return next;
}

State RunCell(const Cell& cell, const Operand& x, const State& state,
              const RecurrentWeights& weights) {
  return CellStep(cell, linear(x, weights.input, weights.input_bias), state, weights);
}

RecurrentResult RunLayers(const Cell& cell, const Operand& input, const State& initial,
                          const std::vector<RecurrentWeights>& weights,
                          const RecurrentOptions& options) {
  const int64_t directions = options.bidirectional ? 2 : 1, entries = std::ssize(weights);
  if (input.dim() != 3) Fail(cell.name, ": the input needs 3 dimensions, not ", input.type());
  if (entries == 0 || entries % directions != 0)
    Fail(cell.name, ": each layer needs weights for ", directions, " directions");
  for (const Tensor& state : initial) {
    if (state.dim() != 3 || !Expect(state.size(0) == entries))
      Fail(cell.name, ": a state must be [", entries, ", batch, features], not ", state.type());
  }

  Tensor x = options.batch_first ? transpose(input, 0, 1) : Tensor(input);
  std::vector<std::vector<Tensor>> last(initial.size());
  for (int64_t layer = 0; layer < entries; layer += directions) {
    if (layer > 0) x = dropout(x, options.dropout);
    std::vector<Tensor> outputs;
    for (int64_t entry = layer; entry < layer + directions; ++entry) {
      State first;
      for (const Tensor& state : initial) first.push_back(select(state, 0, entry));
      const auto step = [&](const State& state, const Tensor& from_input) {
        const State next = CellStep(cell, from_input, state, weights[entry]);
        return std::pair(next, next[0]);
      };
      // The input's terms need no state, so one product gives them for every step.
      const Tensor from_inputs = linear(x, weights[entry].input, weights[entry].input_bias);
      const auto [state, output] =
          Scan(step, first, from_inputs, {.reverse = entry > layer}, input.source());
      outputs.push_back(output);
      for (size_t i = 0; i < state.size(); ++i) last[i].push_back(state[i]);
    }
    x = directions == 1 ? outputs[0] : cat(outputs, 2);
  }
  return {options.batch_first ? transpose(x, 0, 1) : x, stack(last[0]),
          last.size() > 1 ? stack(last[1]) : Tensor()};
}

}  // namespace

Tensor rnn_tanh_cell(const Operand& x, const Operand& h, const RecurrentWeights& weights) {
  return RunCell(kTanhCell, x, {h}, weights)[0];
}

Tensor rnn_relu_cell(const Operand& x, const Operand& h, const RecurrentWeights& weights) {
  return RunCell(kReluCell, x, {h}, weights)[0];
}

Tensor gru_cell(const Operand& x, const Operand& h, const RecurrentWeights& weights) {
  return RunCell(kGru, x, {h}, weights)[0];
}

std::pair<Tensor, Tensor> lstm_cell(const Operand& x, const Operand& h, const Operand& c,
                                    const RecurrentWeights& weights) {
  const State next = RunCell(kLstm, x, {h, c}, weights);
  return {next[0], next[1]};
}

RecurrentResult rnn_tanh(const Operand& x, const Operand& h,
                         const std::vector<RecurrentWeights>& weights,
                         const RecurrentOptions& options) {
  return RunLayers(kTanhCell, x, {h}, weights, options);
}

RecurrentResult rnn_relu(const Operand& x, const Operand& h,
                         const std::vector<RecurrentWeights>& weights,
                         const RecurrentOptions& options) {
  return RunLayers(kReluCell, x, {h}, weights, options);
}

RecurrentResult gru(const Operand& x, const Operand& h,
                    const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options) {
  return RunLayers(kGru, x, {h}, weights, options);
}

RecurrentResult lstm(const Operand& x, const Operand& h, const Operand& c,
                     const std::vector<RecurrentWeights>& weights,
                     const RecurrentOptions& options) {
  return RunLayers(kLstm, x, {h, c}, weights, options);
}

}  // namespace isotrace
