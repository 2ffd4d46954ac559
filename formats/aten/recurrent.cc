// Recurrent layers and their cells.
#include <vector>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

RecurrentWeights CellWeights(const Call& c) {
  return {c.tensor("w_ih"), c.tensor("w_hh"), c.optional_tensor("b_ih"), c.optional_tensor("b_hh")};
}

// ATen lists all the weights in a row. Only their number tells whether there are projections.
std::vector<RecurrentWeights> LayerWeights(const Call& c) {
  const std::vector<Tensor> all = c.tensors("params");
  const bool has_biases = c.boolean("has_biases");
  const int64_t layers = c.integer("num_layers"), directions = c.boolean("bidirectional") ? 2 : 1;
  const int64_t least = has_biases ? 4 : 2,
                each = layers > 0 ? std::ssize(all) / layers / directions : 0;
  if ((each != least && each != least + 1) || each * layers * directions != std::ssize(all))
    Fail(all.size(), " parameters do not suit ", layers, " layers");
  std::vector<RecurrentWeights> weights;
  for (auto first = all.begin(); first != all.end(); first += each) {
    weights.push_back({first[0], first[1], has_biases ? first[2] : Tensor(),
                       has_biases ? first[3] : Tensor(), each > least ? first[least] : Tensor()});
  }
  return weights;
}

RecurrentOptions Options(const Call& c) {
  const double dropout = c.real("dropout");
  return {c.boolean("bidirectional"), c.boolean("batch_first"), c.boolean("train") ? dropout : 0};
}

Result Layers(const Call& c, decltype(gru) run) {
  const RecurrentResult result =
      run(c.tensor("input"), c.tensor("hx"), LayerWeights(c), Options(c));
  return {result.output, result.h};
}

std::vector<Tensor> LstmState(const Call& c) {
  std::vector<Tensor> state = c.tensors("hx");
  if (state.size() != 2) Fail("an LSTM has two states, not ", state.size());
  return state;
}

const Family kRecurrent = {
    {"rnn_tanh_cell",
     [](const Call& c) -> Result {
       return rnn_tanh_cell(c.tensor("input"), c.tensor("hx"), CellWeights(c));
     }},
    {"rnn_relu_cell",
     [](const Call& c) -> Result {
       return rnn_relu_cell(c.tensor("input"), c.tensor("hx"), CellWeights(c));
     }},
    {"gru_cell",
     [](const Call& c) -> Result {
       return gru_cell(c.tensor("input"), c.tensor("hx"), CellWeights(c));
     }},
    {"lstm_cell",
     [](const Call& c) -> Result {
       const std::vector<Tensor> state = LstmState(c);
       return lstm_cell(c.tensor("input"), state[0], state[1], CellWeights(c));
     }},
    {"rnn_tanh.input", [](const Call& c) { return Layers(c, rnn_tanh); }},
    {"rnn_relu.input", [](const Call& c) { return Layers(c, rnn_relu); }},
    {"gru.input", [](const Call& c) { return Layers(c, gru); }},
    {"lstm.input",
     [](const Call& c) -> Result {
       const std::vector<Tensor> state = LstmState(c);
       const RecurrentResult result =
           lstm(c.tensor("input"), state[0], state[1], LayerWeights(c), Options(c));
       return {result.output, result.h, result.c};
     }},
};

}  // namespace
}  // namespace isotrace::aten
