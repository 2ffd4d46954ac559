// A model file may call any op with any arguments. Each call must give an Error or a right result.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/ir/limits.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace {
namespace {

constexpr int64_t kGreatest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr int64_t kHuge = int64_t{1} << 36;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Makes calls that fit a schema. Most arguments are tame and alike, so that a wild one among them
// gets past the first checks.
class WildCalls {
 public:
  OpCall Next(const Op& op) {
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

 private:
  int64_t Below(size_t count) { return static_cast<int64_t>(random_() % count); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  int64_t Integer() {
    if (!OneIn(6)) return Pick<int64_t>({-1, 0, 0, 1, 1, 1, 1, 2, 2, 3});
    return Pick<int64_t>({-2, -7, 65, limits::kWindow.most / 2, limits::kWindow.most,
                          int64_t{1} << 31, int64_t{1} << 62, kGreatest, -kGreatest, kLeast});
  }
  double Real() {
    if (!OneIn(4)) return Pick({0.0, 0.5, 1.0, 2.0});
    return Pick({-0.0, -1.0, 1e-310, 0x1p63, 1e300, kInfinity, -kInfinity, kNan});
  }
  Scalar Number() { return OneIn(8) ? Scalar(true) : OneIn(2) ? Scalar(Integer()) : Real(); }
  int64_t Length() { return OneIn(8) ? Pick<int64_t>({0, 4, 5, 6, 70}) : OneIn(2) ? 1 : length_; }

  DType AnyDType() {
    using enum DType;
    return Pick(
        {kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64});
  }

  Shape AnyShape() {
    Shape shape(Below(6));
    for (SymInt& size : shape) size = OneIn(10) ? 0 : 1 + Below(3);
    if (shape.size() >= 2 && OneIn(10)) {
      shape[Below(shape.size())] = int64_t{1} << 31;
      for (SymInt& size : shape) size = size <= 3 && OneIn(2) ? 0 : size;
      if (NumElements(shape) > 0) shape.assign(shape.size(), 0);
    }
    return shape;
  }

  Tensor AnyTensor(const std::string& name) {
    if (OneIn(20)) return Tensor::Number(Number());
    const Shape shape = OneIn(3) ? AnyShape() : shape_;
    const bool indexes = name.starts_with("ind") || name.starts_with("off") || name == "repeats";
    const DType dtype = OneIn(8) ? AnyDType() : indexes ? DType::kInt64 : dtype_;
    const bool wild = OneIn(4);
    std::vector<double> values(NumElements(shape).value());
    for (double& value : values) value = wild ? Number().ToDouble() : static_cast<double>(Below(2));
    return to(Tensor::FromVector(values, shape), dtype);
  }

  std::string Word(const std::string& name) {
    if (OneIn(8)) return Pick({"", "...", "->", "\xff"});
    if (name == "equation") return Pick({"...", "ii", "...i,...i", "ij,jk->ik", "a...,...a,...->"});
    if (name == "reduction") return Pick({"none", "mean", "sum"});
    if (name == "reduce") return Pick({"sum", "prod", "mean", "amax", "amin"});
    if (name == "approximate") return Pick({"none", "tanh"});
    if (name == "indexing") return Pick({"ij", "xy"});
    if (name == "padding") return Pick({"same", "valid"});
    if (name == "padding_mode") return Pick({"zeros", "border", "reflection"});
    if (name == "interpolation_mode") return Pick({"nearest", "bilinear", "bicubic"});
    return Pick({"nearest", "linear", "cubic", "lanczos", "reflect", "replicate", "circular", "sum",
                 "max"});
  }

  Attr Attribute(const Param& param) {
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

  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): runs must repeat.
  std::shared_ptr<const Program> body_ =
      std::make_shared<Program>(Traced({}, [](const Tensor& x) { return -x; }, Sample({})));
  Shape shape_;
  DType dtype_ = DType::kFloat32;
  int64_t length_ = 0;
};

// Any exception but an Error goes on to fail the test.
template <typename Body>
bool Succeeds(Body body) {
  try {
    body();
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST(BadArguments, EveryOpGivesAnErrorOrTheTypesOfItsShapeRule) {
  constexpr int kCallsPerOp = 200;
  WildCalls calls;
  int total = 0, compared = 0;
  for (const Op* op : Op::All()) {
    // The sizes of these ops' results depend on data.
    const bool has_rule =
        !op->traits().binds_symbol && !(op->is_composite() && AsComposite(*op).always_opens());
    for (int i = 0; i < kCallsPerOp; ++i, ++total) {
      const OpCall call = calls.Next(*op);
      const LimitScope scope({.memory_bytes = 1 << 20});
      Types types;
      Tensors results;
      const bool inferred = Succeeds([&] { types = call.Infer(); });
      if (!Succeeds([&] { results = Dispatch(call); }) || !has_rule) continue;
      // Called eagerly, a step that changes nothing may hand a number back, which no graph holds.
      if (!inferred &&
          std::ranges::any_of(call.inputs, [](const Tensor& x) { return x.type().is_number(); }))
        continue;
      bool same = inferred && types.size() == results.size();
      for (size_t k = 0; same && k < types.size(); ++k) same = results[k].type().Is(types[k]);
      EXPECT_TRUE(same) << call;
      ++compared;
    }
  }
  EXPECT_GT(compared, total / 4);
}

template <typename Body>
bool IsOverALimit(Body body) {
  return absl::IsResourceExhausted(Catch([&] { body(); }));
}

TEST(BadArguments, TooManyPiecesOrStepsAreRefusedAtOnce) {
  const Tensor empty = zeros({kHuge, 0});
  EXPECT_TRUE(IsOverALimit([&] { unbind(empty); }));
  EXPECT_TRUE(IsOverALimit([&] { split(empty, 1); }));
  EXPECT_TRUE(IsOverALimit([&] { chunk(empty, kHuge); }));
  EXPECT_TRUE(IsOverALimit([&] { diff(empty, kHuge, 0); }));
  EXPECT_TRUE(IsOverALimit([&] { max_pool1d(ones({1, 1}), 1, 1, 0, limits::kWindow.most + 1); }));
  // The steps end with the elements.
  EXPECT_TRUE(Near(diff(ones({3}), kGreatest), zeros({0})));
}

TEST(BadArguments, EmptyTensorsCostNothingWhateverTheirOtherSizes) {
  EXPECT_TRUE(Near(argmax(zeros({kHuge, 1, 0}), 1), zeros({kHuge, 0}, DType::kInt64)));
  EXPECT_TRUE(Near(max_pool1d(zeros({0, 1, kHuge}), 1), zeros({0, 1, kHuge})));
  EXPECT_TRUE(Near(conv1d(zeros({kHuge, 0, 1}), zeros({0, 0, 1})), zeros({kHuge, 0, 1})));
  EXPECT_TRUE(Near(conv1d(zeros({1, 0, kHuge}), zeros({1, 0, kHuge})), zeros({1, 1, 1})));
}

TEST(BadArguments, AWindowMayBeAlmostAllPadding) {
  constexpr int64_t kKernel = limits::kWindow.most;
  const Tensor x = Floats({1, 5, 2}, {1, 1, 3});
  EXPECT_TRUE(Near(max_pool1d(x, kKernel, 1, kKernel / 2), full({1, 1, 4}, 5.0)));
  EXPECT_TRUE(Near(avg_pool1d(x, kKernel, kKernel, kKernel / 2) * kKernel, full({1, 1, 1}, 8.0)));
  EXPECT_TRUE(Near(max_pool3d(reshape(x, {1, 1, 1, 3}), kKernel, kKernel, kKernel / 2),
                   full({1, 1, 1, 1}, 5.0)));
}

TEST(BadArguments, EinsumTakesThousandsOfOperands) {
  constexpr int kCount = 5001;
  std::string equation = "i";
  for (int i = 1; i < kCount; ++i) equation += ",i";
  EXPECT_TRUE(
      Near(einsum(equation + "->i", std::vector(kCount, Floats({1, -1, 0}))), Floats({1, -1, 0})));
}

TEST(BadArguments, MultinomialRefusesWhatIsNoDistribution) {
  for (const bool replacement : {false, true}) {
    for (const float bad : {-1.0F, std::nanf(""), HUGE_VALF}) {
      EXPECT_FAILS(multinomial(Floats({1, 1, 3, bad}, {2, 2}), 1, replacement),
                   "the weights of multinomial must be finite");
    }
    EXPECT_FAILS(multinomial(Floats({0, 0}), 1, replacement),
                 "the weights of multinomial has too few");
    EXPECT_TRUE(Near(multinomial(Floats({-0.0F, 2, 0}), 1, replacement), Ints({1})));
  }
  EXPECT_FAILS(multinomial(Floats({0, 2, 0}), 2), "the weights of multinomial has too few");
}

}  // namespace
}  // namespace isotrace
