#include "isotrace/examples/models/layers.h"

#include <utility>

#include "isotrace/ir/error.h"

namespace isotrace::examples {

Tensor InitialWeight(const std::string& name, const Shape& shape) {
  if (shape.size() > 1) return randn(shape) * 0.02;
  return name.ends_with(".bias") ? zeros(shape) : ones(shape);
}

Weights StoredWeights(std::map<std::string, Tensor> tensors) {
  return [tensors = std::move(tensors)](const std::string& name, const Shape& shape) {
    const auto found = tensors.find(name);
    if (found == tensors.end()) Fail("the weight ", name, " is missing");
    const Tensor& weight = found->second;
    if (!IsFloating(weight.dtype()) || !SameShape(weight.shape(), shape)) {
      Fail("the weight ", name, " is ", weight.type(), ", but the model needs f32", shape);
    }
    return to(weight, DType::kFloat32);
  };
}

Linear Linear::Create(const Weights& weights, const std::string& name, int64_t in, int64_t out) {
  return {weights(name + ".weight", {out, in}), weights(name + ".bias", {out})};
}

LayerNorm LayerNorm::Create(const Weights& weights, const std::string& name, int64_t width,
                            double epsilon) {
  return {weights(name + ".weight", {width}), weights(name + ".bias", {width}), epsilon};
}

Tensor SplitHeads(const Tensor& x, int64_t heads) {
  return transpose(unflatten(x, 2, {heads, -1}), 1, 2);
}

Tensor JoinHeads(const Tensor& x) { return flatten(transpose(x, 1, 2), 2); }

}  // namespace isotrace::examples
