#include "isotrace/tests/support/wild_calls.h"

#include <limits>
#include <utility>
#include <vector>

#include "isotrace/ir/base/limits.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

constexpr int64_t kGreatest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

WildCalls::WildCalls(uint64_t seed)
    : random_(seed),
      body_(std::make_shared<Program>(ValueOrThrow(Trace(
          {.mode = TraceMode::kFake}, [](const Tensor& x) { return -x; },
          Tensor::Fake(DType::kFloat32, {}))))) {}

OpCall WildCalls::Next(const Op& op) {
  shape_ = AnyShape();
  dtype_ = OneIn(3) ? AnyDType() : DType::kFloat32;
  length_ = Below(4);
  OpCall call{op};
  for (const Param& param : op.params()) {
    if (!param.is_operand()) {
      call.attrs.push_back(param.optional && OneIn(3) ? Attr() : Attribute(param));
      continue;
    }
    for (int64_t left = param.kind == Param::Kind::kTensor ? 1 : Length(); left > 0; --left) {
      call.inputs.push_back(param.optional && OneIn(2) ? Tensor() : AnyTensor(param.name));
    }
  }
  return call;
}

int64_t WildCalls::Integer() {
  if (!OneIn(6)) return Pick<int64_t>({-1, 0, 0, 1, 1, 1, 1, 2, 2, 3});
  return Pick<int64_t>({-2, -7, 65, limits::kWindow.most / 2, limits::kWindow.most,
                        int64_t{1} << 31, int64_t{1} << 62, kGreatest, -kGreatest, kLeast});
}

double WildCalls::Real() {
  if (!OneIn(4)) return Pick({0.0, 0.5, 1.0, 2.0});
  return Pick({-0.0, -1.0, 1e-310, 0x1p63, 1e300, kInfinity, -kInfinity, kNan});
}

Scalar WildCalls::Number() {
  return OneIn(8) ? Scalar(true) : OneIn(2) ? Scalar(Integer()) : Real();
}

int64_t WildCalls::Length() {
  return OneIn(8) ? Pick<int64_t>({0, 4, 5, 6, 70}) : OneIn(2) ? 1 : length_;
}

DType WildCalls::AnyDType() {
  using enum DType;
  if (OneIn(6)) return Pick({kComplex64, kComplex128, kFloat8E4M3FN, kUInt16, kUInt64});
  return Pick(
      {kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64});
}

Shape WildCalls::AnyShape() {
  Shape shape(Below(6));
  for (SymInt& size : shape) size = OneIn(10) ? 0 : 1 + Below(3);
  if (shape.size() >= 2 && OneIn(10)) {
    shape[Below(shape.size())] = int64_t{1} << 31;
    for (SymInt& size : shape) size = size <= 3 && OneIn(2) ? 0 : size;
    if (NumElements(shape) > 0) shape.assign(shape.size(), 0);
  }
  return shape;
}

Tensor WildCalls::AnyTensor(const std::string& name) {
  if (OneIn(20)) return Tensor::Number(Number());
  const Shape shape = OneIn(3) ? AnyShape() : shape_;
  const bool indexes = name.starts_with("ind") || name.starts_with("off") || name == "repeats";
  const DType dtype = OneIn(8) ? AnyDType() : indexes ? DType::kInt64 : dtype_;
  return Filled(dtype, shape);
}

Tensor WildCalls::Filled(DType dtype, const Shape& shape) {
  const bool wild = OneIn(4);
  std::vector<double> values(NumElements(shape).value());
  for (double& value : values) value = wild ? Number().ToDouble() : static_cast<double>(Below(2));
  return to(Tensor::FromVector(values, shape), dtype);
}

std::string WildCalls::Word(const std::string& name) {
  if (OneIn(8)) return Pick({"", "...", "->", "\xff"});
  if (name == "equation") return Pick({"...", "ii", "...i,...i", "ij,jk->ik", "a...,...a,...->"});
  if (name == "reduction") return Pick({"none", "mean", "sum"});
  if (name == "reduce") return Pick({"sum", "prod", "mean", "amax", "amin"});
  if (name == "interpolation") return Pick({"linear", "lower", "higher", "midpoint", "nearest"});
  if (name == "approximate") return Pick({"none", "tanh"});
  if (name == "indexing") return Pick({"ij", "xy"});
  if (name == "padding") return Pick({"same", "valid"});
  if (name == "padding_mode") return Pick({"zeros", "border", "reflection"});
  if (name == "interpolation_mode") return Pick({"nearest", "bilinear", "bicubic"});
  return Pick(
      {"nearest", "linear", "cubic", "lanczos", "reflect", "replicate", "circular", "sum", "max"});
}

Attr WildCalls::Attribute(const Param& param) {
  switch (param.kind) {
    case Param::Kind::kBool:
      return OneIn(2);
    case Param::Kind::kInt:
    case Param::Kind::kSymInt:
      return Integer();
    case Param::Kind::kIntList:
    case Param::Kind::kSymIntList: {
      Shape list(Length());
      for (SymInt& value : list) value = Integer();
      return OneIn(8) ? shape_ : list;
    }
    case Param::Kind::kFloat:
      return Real();
    case Param::Kind::kScalar:
      return Number();
    case Param::Kind::kDType:
      return AnyDType();
    case Param::Kind::kString:
      return Word(param.name);
    default:
      return std::shared_ptr<const Graph>(body_, &body_->graph());
  }
}

OpCall WildCalls::Mutated(OpCall call) {
  length_ = Below(4);
  const size_t count = call.inputs.size() + call.attrs.size();
  if (count == 0) return call;
  auto which = static_cast<size_t>(Below(count));
  if (which < call.inputs.size()) {
    Tensor& x = call.inputs[which];
    // What is no tensor takes after the first operand.
    const Type& like = (x.type().is_tensor() ? x : call.inputs[0]).type();
    if (OneIn(8)) {
      x = OneIn(2) ? Tensor() : Tensor::Number(Number());
    } else {
      x = OneIn(3) ? Filled(AnyDType(), like.shape()) : Filled(like.dtype(), Nearby(like.shape()));
    }
    return call;
  }
  which -= call.inputs.size();
  size_t index = 0;
  for (const Param& param : call.op.params()) {
    if (param.is_operand() || index++ != which) continue;
    Attr& attr = call.attrs[which];
    const auto* list = std::get_if<Shape>(&attr.value());
    if (list == nullptr || list->empty() || OneIn(4)) {
      attr = Attribute(param);
      continue;
    }
    Shape changed = *list;
    changed[Below(changed.size())] = Integer();
    attr = changed;
  }
  return call;
}

Shape WildCalls::Nearby(Shape shape) {
  if (OneIn(5)) return shape;
  if (shape.empty() || OneIn(4)) {
    shape.insert(shape.begin() + Below(shape.size() + 1), Pick({1, 2}));
  } else if (OneIn(3)) {
    shape.erase(shape.begin() + Below(shape.size()));
  } else {
    shape[Below(shape.size())] = Pick({0, 1, 1, 2, 17});
  }
  return shape;
}

}  // namespace isotrace
