// The multi-layer perceptron of the training suite.
#ifndef ISOTRACE_BENCHMARKS_COMPARISON_OURS_MLP_H_
#define ISOTRACE_BENCHMARKS_COMPARISON_OURS_MLP_H_

#include <cstddef>
#include <string>
#include <vector>

#include "isotrace/benchmarks/comparison/ours/worker.h"
#include "isotrace/examples/models/layers.h"

namespace isotrace::comparison {

inline examples::Linear LayerOf(const Task& task, const std::string& name) {
  return {task.tensors.at(name + ".weight"), task.tensors.at(name + ".bias")};
}

// How many of `stem.0.part`, `stem.1.part` and so on the task has.
inline int CountOf(const Task& task, const std::string& stem, const std::string& part) {
  int count = 0;
  while (task.tensors.contains(stem + "." + std::to_string(count) + "." + part)) ++count;
  return count;
}

struct Mlp {
  static Mlp For(const Task& task) {
    Mlp mlp;
    for (int i = 0; i < CountOf(task, "layers", "weight"); ++i) {
      mlp.layers.push_back(LayerOf(task, "layers." + std::to_string(i)));
    }
    return mlp;
  }

  Tensor operator()(Tensor x) const {
    for (size_t i = 0; i + 1 < layers.size(); ++i) x = relu(layers[i](x));
    return layers.back()(x);
  }

  std::vector<examples::Linear> layers;
};
ISOTRACE_STRUCT(Mlp, layers);

}  // namespace isotrace::comparison

#endif  // ISOTRACE_BENCHMARKS_COMPARISON_OURS_MLP_H_
