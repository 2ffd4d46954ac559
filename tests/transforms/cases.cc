#include "isotrace/tests/transforms/cases.h"

#include <utility>

namespace isotrace {
namespace {

Values FloatingOnes(Values values, Tensor (*map)(const Tensor&)) {
  for (Tensor& x : values) x = IsFloatingTensor(x) ? map(x) : Tensor();
  return values;
}

Tensor Same(const Tensor& x) { return x; }
Tensor Wave(const Tensor& x) { return cos(x * 3); }

// `f` of its floating inputs, with the others taken from `all`.
Function OfFloating(const Function& f, const Values& all) {
  return [&](Values given) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (!given[i].defined()) given[i] = all[i];
    }
    return f(given);
  };
}

}  // namespace

Values Example::RunOn(const Values& others) const {
  manual_seed(7);
  return f(others);
}

int64_t Draw::Int(int64_t low, int64_t high) { return low + form_() % (high - low + 1); }

Shape Draw::Sizes(int64_t min_rank, int64_t max_rank) {
  Shape shape(Int(min_rank, max_rank));
  for (SymInt& size : shape) size = Int(1, 4);
  return shape;
}

Shape Draw::Within(const Shape& shape) {
  Shape part(shape.begin() + (Coin() ? 0 : Int(0, std::ssize(shape))), shape.end());
  for (SymInt& size : part) {
    if (Int(0, 3) == 0) size = 1;
  }
  return part;
}

int64_t Draw::DimOf(const Tensor& x) {
  return x.dim() == 0 ? Int(-1, 0) : Int(-x.dim(), x.dim() - 1);
}

Dims Draw::DimsOf(const Tensor& x) {
  Dims dims;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (Coin()) dims.push_back(Coin() ? dim : dim - x.dim());
  }
  return dims;
}

Tensor Draw::Real(const Shape& shape, double low, double high) {
  std::vector<double> values(NumElements(shape).value());
  for (double& value : values) value = low + (high - low) * 0x1p-32 * elements_();
  return Tensor::FromVector(values, shape);
}

Tensor Draw::Index(const Shape& shape, const SymInt& limit) {
  return to(Real(shape, 0, limit.value()), DType::kInt64);
}

Values Draw::Like(const Values& values) {
  Values drawn;
  for (const Tensor& x : values) drawn.push_back(IsFloatingTensor(x) ? Real(x.shape()) : Tensor());
  return drawn;
}

std::vector<Case> AllCases() {
  std::vector<Case> all;
  for (const auto& family : {PrimitiveCases(), CompositeCases(), CoreOpCases(), LayerCases(),
                             MathCases(), ControlFlowCases()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

bool IsFloatingTensor(const Tensor& x) { return x.type().is_tensor() && IsFloating(x.dtype()); }

Function Pulled(Function f) {
  return [f = std::move(f)](const Values& x) {
    const auto [y, pull] = Vjp(OfFloating(f, x), FloatingOnes(x, Same));
    return Flatten(pull(FloatingOnes(y, Wave))).leaves;
  };
}

Function Pushed(Function f) {
  return [f = std::move(f)](const Values& x) {
    return Jvp(OfFloating(f, x), FloatingOnes(x, Same), FloatingOnes(x, Wave)).second;
  };
}

}  // namespace isotrace
