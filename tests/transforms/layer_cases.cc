// The layers whose definitions go through padding, indexing or a scan. The simplest layers are in
// composite_cases.cc.
#include "isotrace/tests/transforms/cases.h"

namespace isotrace {
namespace {

using X = const Values&;

Example Activations(Draw& d) {
  return {{d.Real({2, 2}, -4, 4), d.Real({2})}, [](X x) {
            return Values{elu(x[0]) + mish(x[0]) + hardswish(x[0]) + log_sigmoid(x[0]),
                          prelu(x[0], x[1])};
          }};
}

Example Statistics(Draw& d) {
  return {{d.Real({2, 2, 3}), d.Real({2}), d.Real({2}, 1, 2)}, [](X x) {
            return Values{batch_norm(x[0], x[1], {}, x[1], x[2]), group_norm(x[0], 1, x[1], x[2])};
          }};
}

Example UnevenWindows(Draw& d) {
  return {{d.Real({1, 2, 5}), d.Real({2, 1, 2})}, [](X x) {
            return Values{conv_transpose1d(x[0], x[1], {}, 2, 1, 1),
                          max_pool1d(x[0], 2, 2, 0, 2, true), adaptive_avg_pool1d(x[0], {3})};
          }};
}

Example Resampling(Draw& d) {
  return {{d.Real({1, 2, 3})},
          [](X x) { return Values{upsample_linear1d(pad(x[0], {1, 2}, "reflect"), {4}, false)}; }};
}

Example RecurrentLayer(Draw& d) {
  return {{d.Real({3, 1, 2}), d.Real({1, 1, 2}), d.Real({6, 2})},
          [](X x) { return Values{gru(x[0], x[1], {{x[2], x[2]}}).output}; }};
}

}  // namespace

std::vector<Case> LayerCases() {
  return {{"activations", Activations},
          {"statistics", Statistics},
          {"uneven_windows", UnevenWindows},
          {"resampling", Resampling},
          {"recurrence", RecurrentLayer}};
}

}  // namespace isotrace
