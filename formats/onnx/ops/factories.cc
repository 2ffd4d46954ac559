// Operators that make tensors from attributes and sizes.
#include <algorithm>
#include <numbers>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"

namespace isotrace::onnx {
namespace {

Result Constant(const Call& c) {
  if (c.has("value")) return c.tensor("value");
  if (c.has("sparse_value")) return c.tensor("sparse_value");
  if (c.has("value_int")) return Tensor::FromVector<int64_t>({c.integer("value_int")}, {});
  if (c.has("value_float"))
    return Tensor::FromVector<float>({static_cast<float>(c.real("value_float"))}, {});
  if (c.has("value_ints")) return c.moved("value_ints", 0);
  if (!c.has("value_floats")) Refuse("strings", "turn them into numbers outside the model");
  const std::vector<double> values = c.reals("value_floats");
  return Tensor::FromVector(std::vector<float>(values.begin(), values.end()));
}

Result ConstantOfShape(const Call& c) {
  CountOf(c[0]);
  const Shape shape = c.known().Sizes(c[0]);
  const Tensor value = c.has("value") ? c.tensor("value").tensor : Tensor::FromVector<float>({0});
  if (!value.numel().Is(1) || IsComplex(value.dtype())) Fail("the value must be one real number");
  return full(shape, value.ElementAt(0), value.dtype());
}

Result ShapeOf(const Call& c) {
  const Shape& shape = c[0].shape();
  const auto bound = [rank = c[0].dim()](int64_t dim) {
    return std::clamp<int64_t>(dim < 0 ? dim + rank : dim, 0, rank);
  };
  const int64_t start = bound(c.integer("start", 0)), end = bound(c.integer("end", c[0].dim()));
  return FromSizes({shape.begin() + start, shape.begin() + std::max(start, end)});
}

Result RangeOf(const Call& c) {
  c.Ignore({"stash_type"});
  const DType dtype = c[0].dtype(),
              wide = IsFloating(dtype) ? std::max(dtype, DType::kFloat32) : DType::kInt64;
  const Tensor start = reshape(to(c[0], wide), {}), delta = reshape(to(c[2], wide), {}),
               span = reshape(to(c[1], wide), {}) - start;
  const std::optional<std::vector<double>> step = c.known().FindReals(delta);
  const bool is_unit = step == std::vector{1.0};
  const Tensor count = IsFloating(dtype) ? to(ceil(span / delta), DType::kInt64)
                       : is_unit         ? span
                                         : -floor_divide(-span, delta);
  const Tensor positions = arange(c.known().Sizes(maximum(count, 0))[0], wide);
  const Tensor scaled = is_unit ? positions : positions * Beside(c, delta, positions);
  return to(
      c.known().FindReals(start) == std::vector{0.0} ? scaled : scaled + Beside(c, start, scaled),
      dtype);
}

Result EyeLike(const Call& c) {
  const Tensor& x = WithRank(c[0], 2);
  return to(arange(x.size(1)) - unsqueeze(arange(x.size(0)), 1) == c.integer("k", 0),
            c.dtype("dtype", x.dtype()));
}

Result OneHot(const Call& c) {
  const SymInt depth = c.known().Sizes(to(reshape(c[1], {}), DType::kInt64))[0];
  const int64_t axis = WrapDim(c.integer("axis", -1), c[0].dim() + 1);
  const Tensor given = to(c[0], DType::kInt64);
  const Tensor indices = unsqueeze(c.version() < 11 ? given : Wrapped(c, given, depth), axis);
  const Tensor classes =
      reshape(arange(depth), Splice(Shape(indices.dim() - axis, 1), 0, 1, {depth}));
  return where(indices == classes, select(c[2], 0, 1), select(c[2], 0, 0));
}

// Our generator has the seed, as for any other random op.
Result Random(const Call& c) {
  c.Ignore({"seed"});
  const bool is_like = c.op().ends_with("Like");
  const Shape shape = is_like ? c[0].shape() : Attr(c.integers("shape")).shape();
  const DType dtype = c.dtype("dtype", is_like ? c[0].dtype() : DType::kFloat32);
  if (c.op().starts_with("RandomNormal"))
    return randn(shape, dtype) * c.real("scale", 1) + c.real("mean", 0);
  return rand(shape, dtype) * (c.real("high", 1) - c.real("low", 0)) + c.real("low", 0);
}

// a - b * cos(x) + c * cos(2 * x), over one turn.
Tensor CosineWindow(const Call& call, double a, double b, double c) {
  const SymInt size = call.size(0, {});
  const Tensor angles = arange(size, DType::kFloat64) * (2 * std::numbers::pi) /
                        (size - (call.flag("periodic", true) ? 0 : 1));
  return to(a - b * cos(angles) + c * cos(2 * angles),
            call.dtype("output_datatype", DType::kFloat32));
}

const Family kFactories = {
    {"Bernoulli",
     [](const Call& c) -> Result {
       c.Ignore({"seed"});
       return to(bernoulli(c[0]), c.dtype("dtype", c[0].dtype()));
     }},
    {"BlackmanWindow", [](const Call& c) -> Result { return CosineWindow(c, 0.42, 0.5, 0.08); }},
    {"Constant", Constant},
    {"ConstantOfShape", ConstantOfShape},
    {"EyeLike", EyeLike},
    {"HammingWindow",
     [](const Call& c) -> Result {
       const bool is_old = c.version() < 29;
       return CosineWindow(c, c.real("alpha", is_old ? 25.0 / 46 : 0.54),
                           c.real("beta", is_old ? 21.0 / 46 : 0.46), 0);
     }},
    {"HannWindow", [](const Call& c) -> Result { return CosineWindow(c, 0.5, 0.5, 0); }},
    {"Multinomial",
     [](const Call& c) -> Result {
       c.Ignore({"seed"});
       return to(multinomial(softmax(c[0], -1), c.integer("sample_size", 1), true),
                 c.dtype("dtype", DType::kInt32));
     }},
    {"OneHot", OneHot},
    {"RandomNormal RandomNormalLike RandomUniform RandomUniformLike", Random},
    {"Range", RangeOf},
    {"Shape", ShapeOf},
    {"Size", [](const Call& c) -> Result { return full({}, c[0].numel()); }},
};

}  // namespace
}  // namespace isotrace::onnx
