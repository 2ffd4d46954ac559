// Recurrent layers. Each is a Scan, so that a graph has one step whatever the length.
#ifndef ISOTRACE_TRACER_OPS_NN_RECURRENT_H_
#define ISOTRACE_TRACER_OPS_NN_RECURRENT_H_

#include <utility>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// The weights of one layer in one direction, with the gates one above another in ATen's order.
struct RecurrentWeights {
  Tensor input, hidden;            // [gates * hidden size, input size or state size].
  Tensor input_bias, hidden_bias;  // Optional.
  Tensor projection;               // Optional, and for an LSTM only: [state size, hidden size].
};

// One step, over [batch, features]. An LSTM's state is the pair of h and c.
Tensor rnn_tanh_cell(const Operand& x, const Operand& h, const RecurrentWeights& weights);
Tensor rnn_relu_cell(const Operand& x, const Operand& h, const RecurrentWeights& weights);
Tensor gru_cell(const Operand& x, const Operand& h, const RecurrentWeights& weights);
std::pair<Tensor, Tensor> lstm_cell(const Operand& x, const Operand& h, const Operand& c,
                                    const RecurrentWeights& weights);

struct RecurrentOptions {
  bool bidirectional = false;
  // The input and the output are [batch, length, features] rather than [length, batch, features].
  bool batch_first = false;
  // The dropout of each layer's output but the last's.
  double dropout = 0;
};

struct RecurrentResult {
  Tensor output;
  Tensor h, c;  // The last states. Only an LSTM has `c`.
};

// `weights` has an entry for each layer, or if bidirectional two, of which the second runs
// backward. The states are [entries, batch, features].
RecurrentResult rnn_tanh(const Operand& x, const Operand& h,
                         const std::vector<RecurrentWeights>& weights,
                         const RecurrentOptions& options = {});
RecurrentResult rnn_relu(const Operand& x, const Operand& h,
                         const std::vector<RecurrentWeights>& weights,
                         const RecurrentOptions& options = {});
RecurrentResult gru(const Operand& x, const Operand& h,
                    const std::vector<RecurrentWeights>& weights,
                    const RecurrentOptions& options = {});
RecurrentResult lstm(const Operand& x, const Operand& h, const Operand& c,
                     const std::vector<RecurrentWeights>& weights,
                     const RecurrentOptions& options = {});

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_RECURRENT_H_
