#include "isotrace/examples/models/layers.h"

#include <utility>

#include "isotrace/ir/error.h"

namespace isotrace::examples {

Tensor InitialWeight(const std::string& name, const Shape& shape) {
  if (shape.size() > 1) return randn(shape) * 0.02;
  return name.ends_with(".bias") ? zeros(shape) : ones(shape);
}

Weights UnconvertedWeights(std::map<std::string, Tensor> tensors) {
  return [tensors = std::move(tensors)](const std::string& name, const Shape& shape) {
    const auto found = tensors.find(name);
    if (found == tensors.end()) Fail("the weight ", name, " is missing");
    const Tensor& weight = found->second;
    if (!IsFloating(weight.dtype()) || !SameShape(weight.shape(), shape)) {
      Fail("the weight ", name, " is ", weight.type(), ", but the model needs f32", shape);
    }
    return weight;
  };
}

Weights AsFloat32(Weights weights) {
  return [weights = std::move(weights)](const std::string& name, const Shape& shape) {
    return to(weights(name, shape), DType::kFloat32);
  };
}

Weights StoredWeights(std::map<std::string, Tensor> tensors) {
  return AsFloat32(UnconvertedWeights(std::move(tensors)));
}

Linear Linear::Create(const Weights& weights, const std::string& name, int64_t in, int64_t out) {
  return {weights(name + ".weight", {out, in}), weights(name + ".bias", {out})};
}

LayerNorm LayerNorm::Create(const Weights& weights, const std::string& name, int64_t width,
                            double epsilon) {
  return {weights(name + ".weight", {width}), weights(name + ".bias", {width}), epsilon};
}

Tensor Embed(const Tensor& table, const Tensor& ids) {
  return to(embedding(table, ids), DType::kFloat32);
}

Tensor SplitHeads(const Tensor& x, int64_t heads) {
  return transpose(unflatten(x, 2, {heads, -1}), 1, 2);
}

Tensor JoinHeads(const Tensor& x) { return flatten(transpose(x, 1, 2), 2); }

}  // namespace isotrace::examples
