// A model file may call any op with any arguments. Each call must give an Error or a right result.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tests/support/wild_calls.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace {
namespace {

constexpr int64_t kGreatest = std::numeric_limits<int64_t>::max();
constexpr int64_t kHuge = int64_t{1} << 36;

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
