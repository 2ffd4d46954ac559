// Special values, empty tensors and awkward shapes, eager and compiled, against the reference.
#include <cmath>
#include <limits>

#include "gmock/gmock.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::IsNan;
using testing::Not;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Tensor WithElement(const Tensor& x, size_t index, float value) {
  std::vector<float> values = x.ToVector<float>();
  values[index] = value;
  return Tensor::FromVector(values, x.shape());
}

// The results on the reference kernels, on the fast eager ones, and compiled.
std::vector<List> OnEveryPath(const ListFunction& function, const List& inputs) {
  return {OnReference(function, inputs), function(inputs),
          RunOrThrow(CompileList(function, inputs), inputs)};
}

TEST(NumbersTest, EveryPointwiseOpTreatsSpecialValuesLikeTheReference) {
  const Tensor x =
      Tensor::FromVector<float>({0, -0.0F, 1, -1, 0.5, -2.5, 3, kInfinity, -kInfinity, NAN});
  const List pairs = {expand(x, {10, 10}), expand(unsqueeze(x, 1), {10, 10})};
  kernels::ForEachTarget([&] {
    for (const Op* op : Op::All()) {
      if (!op->is_pointwise() || *op == prim::fold_in || *op == prim::to || *op == prim::where ||
          *op == prim::special || op->name().starts_with("bitwise_")) {
        continue;
      }
      const bool is_unary = op->params().size() == 1;
      const auto apply = [&](const List& in) -> List {
        if (is_unary) return {Apply(*op, in[0])};
        return {Apply(*op, in[0], in[1]), Apply(*op, in[0], in[1] > 0),
                Apply(*op, in[0], Operand(3)), Apply(*op, Operand(-2.0), in[1])};
      };
      EXPECT_TRUE(BothPathsAgree(apply, pairs)) << op->name();
    }
  });
}

TEST(NumbersTest, IntegersWrapAndCompareBeyondTheReachOfFloats) {
  const Tensor x = Tensor::FromVector<int64_t>({0, -1, 7, INT64_MAX, INT64_MAX - 1, INT64_MIN});
  const auto all = [](const List& in) -> List {
    const Tensor &a = in[0], b = transpose(in[0], 0, 1);
    List results = {a + b, a - b, a * b, 3 - a, maximum(a, b), minimum(a, 2), to(a, DType::kBool)};
    results.insert(results.end(), {a == b, a != b, a<b, a <= b, a> b, a >= 7});
    return results;
  };
  EXPECT_TRUE(BothPathsAgree(all, {expand(x, {6, 6})}));
}

TEST(NumbersTest, AnExponentThatIsATensorIsNoSquareRoot) {
  const auto root = [](const List& in) -> List { return {pow(in[0], full_like(in[0], 0.5))}; };
  EXPECT_TRUE(BothPathsAgree(root, {full({20}, -kInfinity)}));
}

TEST(NumbersTest, AttentionWithNoDepthGivesTheMeanOfTheValues) {
  const List inputs = {Random({5, 0}), Random({5, 4})};
  const auto attend = [](const List& in) -> List {
    return {scaled_dot_product_attention(in[0], in[0], in[1])};
  };
  EXPECT_TRUE(BothPathsAgree(attend, inputs));
  EXPECT_TRUE(Agree(attend(inputs), {expand(mean(inputs[1], 0), {5, 4})}));
}

TEST(NumbersTest, BoolsStayZeroOrOne) {
  const auto logic = [](const List& in) -> List {
    const Tensor a = in[0] > 0;
    const Tensor b = to(in[1], DType::kBool);
    return {to(a + b, DType::kFloat32), a * b, a == b, where(a, b, !a), logical_and(a, 1e-60),
            maximum(a, b) * 2.5};
  };
  EXPECT_TRUE(BothPathsAgree(logic, {Random({5, 37}), WithElement(Random({37}), 3, NAN)}));
}

TEST(NumbersTest, NanSurvivesReluClampMaximumAndTheirReductions) {
  const auto all = [](const List& in) -> List {
    const Tensor& x = in[0];
    return {relu(x),         clamp(x, 0, 1),    maximum(x, 0), maximum(1, x),
            amax(x * 2, -1), amin(x, -1, true), amax(x, 0),    amax(x)};
  };
  for (const size_t index : {0, 17, 36}) {
    const Tensor x = WithElement(Random({3, 37}), index, NAN);
    kernels::ForEachTarget([&] { EXPECT_TRUE(BothPathsAgree(all, {x})); });
  }
  const auto alone_and_fused = [](const List& in) -> List {
    const Tensor &x = in[0], y = x * 2 + 1;
    return {relu(x),           clamp(x, 0, 1),        maximum(0, x),         amax(x),
            max(x, -1).first,  max_pool2d(x, 2),      relu(y) + 1,           clamp(y, 0, 1) + 1,
            maximum(y, 0) + 1, amax(y, -1, true) + 1, max_pool2d(relu(y), 2)};
  };
  for (const List& results :
       OnEveryPath(alone_and_fused, {WithElement(Random({1, 8, 6, 6}), 0, NAN)})) {
    for (const Tensor& result : results) EXPECT_THAT(result.ToVector<float>()[0], IsNan());
  }
}

TEST(NumbersTest, NanSurvivesAFusedActivationOnEitherMatmulAndOnConvolution) {
  const Tensor weight = Random({64, 64}) / 8;
  const auto layer = [&](const List& in) -> List { return {relu(linear(in[0], weight))}; };
  for (const int rows : {4, 600}) {
    EXPECT_TRUE(BothPathsAgree(layer, {WithElement(Random({rows, 64}), 70, NAN)}));
  }
  const Tensor filter = Random({16, 8, 3, 3});
  const auto conv = [&](const List& in) -> List { return {relu(conv2d(in[0], filter))}; };
  EXPECT_TRUE(BothPathsAgree(conv, {WithElement(Random({1, 8, 6, 6}), 14, NAN)}));
}

TEST(NumbersTest, MaxPoolingKeepsNanAndMinusInfinity) {
  // Windows that tile the image have another kernel than those that overlap.
  for (const int64_t stride : {2, 1}) {
    const auto pool = [&](const List& in) -> List {
      const Tensor y = max_pool2d(in[0], 2, stride);
      const Tensor gradient = cumsum(ones_like(y), 1);
      return {y, Apply(prim::max_pool_backward, gradient, in[0], Dims{2, 2}, Dims{stride, stride},
                       Dims{0, 0})};
    };
    EXPECT_TRUE(
        BothPathsAgree(pool, {WithElement(WithElement(Random({1, 20, 4, 4}), 5, NAN), 0, NAN)}));
    EXPECT_TRUE(BothPathsAgree(pool, {full({1, 20, 4, 4}, -kInfinity)}));
    EXPECT_THAT(max_pool2d(full({1, 20, 4, 4}, NAN), 2, stride).ToVector<float>(), Each(IsNan()));
  }
}

TEST(NumbersTest, AFullyMaskedRowIsNanInSoftmaxAndZerosInAttention) {
  const List inputs = {Random({2, 20, 8}), full({20, 20}, -kInfinity)};
  const auto masked = [](const List& in) -> List {
    return {softmax(in[1], -1), scaled_dot_product_attention(in[0], in[0], in[0], in[1]),
            scaled_dot_product_attention(in[0], in[0], in[0], in[1] > 0)};
  };
  for (const List& results : OnEveryPath(masked, inputs)) {
    EXPECT_THAT(results[0].ToVector<float>(), Each(IsNan()));
    EXPECT_THAT(results[1].ToVector<float>(), Each(0));
    EXPECT_THAT(results[2].ToVector<float>(), Each(0));
  }
}

TEST(NumbersTest, AttentionAgreesForEveryKindOfMask) {
  const auto attend = [](const List& in) -> List {
    const Tensor &q = in[0], &k = in[1], &v = in[2], &mask = in[3];
    const Tensor keys = slice(mask, 0, 0, 1) > -1;
    // A key that a bool mask hides may hold anything.
    const Tensor spoilt = where(transpose(keys, 0, 1), k, NAN);
    return {scaled_dot_product_attention(q, k, v),
            scaled_dot_product_attention(q, k, v, {}, true, 0.1),
            scaled_dot_product_attention(q, k, v, mask, true),
            scaled_dot_product_attention(q, spoilt, v, keys),
            scaled_dot_product_attention(q, k, v, slice(mask, 1, 0, 1))};
  };
  kernels::ForEachTarget([&] {
    for (const auto& [queries, keys] : {std::pair{1, 70}, {31, 5}, {50, 67}}) {
      EXPECT_TRUE(BothPathsAgree(attend, {Random({2, 3, queries, 9}), Random({2, 1, keys, 9}),
                                          Random({keys, 70}), Random({queries, keys})}));
    }
  });
}

TEST(NumbersTest, EmptyTensorsGiveEmptyResultsOrZeros) {
  const auto layer = [](const List& in) -> List {
    const Tensor y = gelu(matmul(in[0], in[1]) + 1);
    return {matmul(in[0], in[1]),
            y,
            sum(y, 0),
            layer_norm(y, {y.size(1)}),
            cat({y, y}, 0),
            scaled_dot_product_attention(y, slice(y, 0, 0, 0), slice(y, 0, 0, 0)),
            relu(matmul(in[0], in[1]) + sum(y, 0))};
  };
  for (const auto& [m, k, n] : {std::array{0, 20, 20}, {20, 0, 20}, {0, 0, 20}}) {
    EXPECT_TRUE(BothPathsAgree(layer, {Random({m, k}), Random({k, n})}, 1e-4));
  }
  const auto no_depth = [](const List& in) -> List {
    return {scaled_dot_product_attention(in[0], in[0], in[1], {}, false, 1.0)};
  };
  EXPECT_TRUE(BothPathsAgree(no_depth, {Random({5, 0}), Random({5, 4})}));
  const auto products = [](const List& in) -> List {
    return {matmul(in[0], in[1]), matmul(in[1], in[0])};
  };
  for (const List& results : OnEveryPath(products, {Random({20, 0}), Random({0, 20})})) {
    EXPECT_EQ(results[0].ToVector<float>(), std::vector<float>(400));
    EXPECT_EQ(results[1].shape(), Shape({0, 0}));
  }
}

TEST(NumbersTest, FloorDivisionIsTheSameRunAndFolded) {
  const List inputs = {full({20}, -5)};
  const Tensor& captured = inputs[0];
  const auto divide = [&](const List& in) -> List {
    return {floor_divide(in[0], 2), floor_divide(captured, 2)};
  };
  for (const List& results : OnEveryPath(divide, inputs)) {
    for (const Tensor& result : results) EXPECT_THAT(result.ToVector<int64_t>(), Each(-3));
  }
}

TEST(NumbersTest, AnIndexOutOfRangeInAThreadedGatherIsAnError) {
  std::vector<int64_t> indices(20'000, 1);
  indices[19'000] = 77;
  const List inputs = {Random({10, 32}), Tensor::FromVector(indices), zeros({20'000, 32})};
  const ListFunction select = [](const List& in) -> List { return {embedding(in[0], in[1])}; };
  const ListFunction add = [](const List& in) -> List {
    return {index_add(in[0], 0, in[1], in[2])};
  };
  const ListFunction pick = [](const List& in) -> List {
    return {gather(in[0], 0, expand(unsqueeze(in[1], 1), in[2].shape()))};
  };
  const ListFunction subscript = [](const List& in) -> List { return {index(in[0], {in[1]})}; };
  for (const ListFunction& function : {select, add, pick, subscript}) {
    EXPECT_THAT([&] { OnReference(function, inputs); },
                testing::ThrowsMessage<Error>(HasSubstr("index 77")));
    EXPECT_THAT(CompileList(function, inputs, {.threads = 2}).Run(inputs).status().message(),
                HasSubstr("index 77 is out of range"));
    EXPECT_THAT([&] { function(inputs); }, testing::ThrowsMessage<Error>(HasSubstr("index 77")));
  }
}

TEST(NumbersTest, LongRowsAndEveryWidthOfElementAgree) {
  const auto rows = [](const List& in) -> List {
    List results = {sum(in[0], 1), softmax(in[0], 1), sum(in[0] * in[0], 0)};
    for (const DType dtype : {DType::kBool, DType::kFloat16, DType::kInt32, DType::kFloat64}) {
      results.push_back(transpose(to(in[0], dtype), 0, 1));
      results.push_back(expand(to(slice(in[0], 1, 0, 1), dtype), {2, 3, 50}));
    }
    return results;
  };
  EXPECT_TRUE(BothPathsAgree(rows, {Random({3, 5'001})}));
}

TEST(NumbersTest, ConvolutionsAgreeForwardAndBackwardWithNoReferenceCode) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 24; ++trial) {
    const auto some = [&](int64_t least, int64_t count) {
      Dims values(1 + trial % 3);
      for (int64_t& value : values) value = least + static_cast<int64_t>(random() % count);
      return values;
    };
    const int64_t groups = std::array{1, 1, 2, 8}[trial % 4];
    const Dims kernel = some(1, 3), stride = some(1, 2), padding = some(0, 2),
               dilation = some(1, 2);
    Shape image = {1 + trial % 2, trial % 8 == 0 ? 1 : 8};
    Shape filter = {trial % 8 == 3 ? 8 : 24, image[1] / groups};
    for (const int64_t size : some(5, 3)) image.push_back(size);
    filter.insert(filter.end(), kernel.begin(), kernel.end());
    const Tensor constant = Random(filter);
    Shape channels(image.size() - 1, 1);
    channels[0] = filter[0];
    const Tensor bias = Random(channels);
    const auto all = [&](const List& in) -> List {
      const auto apply = [&](const Op& op, const Tensor& a, const Tensor& b, const auto&... shape) {
        return Apply(op, a, b, stride, padding, dilation, groups, shape...);
      };
      const Tensor y = apply(prim::convolution, in[0], in[1]);
      return {silu(apply(prim::convolution, in[0], constant) + bias) + y,
              apply(prim::convolution_backward_input, y, in[1], image),
              apply(prim::convolution_backward_weight, y, in[0], filter)};
    };
    const List inputs = {Random(image), Random(filter)};
    EXPECT_TRUE(BothPathsAgree(all, inputs)) << "trial " << trial;
    EXPECT_THAT(KernelsOf(CompileList(all, inputs), inputs), Not(HasSubstr("ref"))) << trial;
  }
}

// In several blocks of pixels, the last of them short.
TEST(NumbersTest, ConvolutionsThatOneDnnRefusesAgree) {
  // No stride is too wide for an image of one column, but this one is for oneDNN.
  const Dims stride = {2, 1 << 17}, padding = {3, 1}, dilation = {2, 1};
  for (const int64_t groups : {5, 40}) {
    const Shape image = {5, 40, 259, 1}, filter = {40, 40 / groups, 7, 3};
    const auto all = [&](const List& in) -> List {
      const auto apply = [&](const Op& op, const Tensor& a, const Tensor& b, const auto&... shape) {
        return Apply(op, a, b, stride, padding, dilation, groups, shape...);
      };
      const Tensor y = apply(prim::convolution, in[0], in[1]);
      return {y, apply(prim::convolution_backward_input, y, in[1], image),
              apply(prim::convolution_backward_weight, y, in[0], filter)};
    };
    const List inputs = {Random(image), Random(filter)}, expected = OnReference(all, inputs);
    kernels::ForEachTarget([&] {
      for (const int threads : {1, 3}) {
        const Executable executable = CompileList(all, inputs, {.threads = threads});
        EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), expected)) << groups;
        EXPECT_THAT(KernelsOf(executable, inputs), testing::ContainsRegex("(unfolded.*){3}"));
      }
    });
  }
}

TEST(NumbersTest, PoolingAgreesForwardAndBackwardWithNoReferenceCode) {
  for (int trial = 0; trial < 36; ++trial) {
    const size_t rank = 1 + trial % 3;
    const Dims kernel(rank, 2 + trial % 2), stride(rank, 1 + trial / 6 % 3),
        padding(rank, trial / 3 % 2);
    Shape image(rank + 2, trial < 18 ? 7 : 6);
    image[0] = 2;
    image[1] = trial % 4 == 0 ? 1 : 19;
    const auto all = [&](const List& in) -> List {
      // Rounding makes ties, of which the first has to win.
      const Tensor x = floor(in[0]);
      const Tensor mean = Apply(prim::avg_pool, in[0], kernel, stride, padding);
      return {mean, Apply(prim::max_pool, x, kernel, stride, padding),
              Apply(prim::avg_pool_backward, mean, kernel, stride, padding, image),
              Apply(prim::max_pool_backward, mean, x, kernel, stride, padding)};
    };
    const List inputs = {Random(image)};
    kernels::ForEachTarget([&] { EXPECT_TRUE(BothPathsAgree(all, inputs)) << "trial " << trial; });
    EXPECT_THAT(KernelsOf(CompileList(all, inputs), inputs), Not(HasSubstr("ref"))) << trial;
  }
}

TEST(NumbersTest, ProductsThatOneDnnRefusesStillAgree) {
  const auto products = [](const List& in) -> List {
    return {matmul(slice(in[0], 1, 0, 5, 2), in[1]), matmul(in[2], in[1])};
  };
  Shape deep(64, 1);
  deep[0] = deep[62] = 2;
  deep[63] = 520;
  EXPECT_TRUE(BothPathsAgree(products, {Random({2, 5, 3, 520}), Random({520, 4}), Random(deep)}));
}

TEST(NumbersTest, TheLargestStridesPaddingsAndDilationsAgree) {
  constexpr int64_t kMost = 1 << 30;
  const Shape image = {1, 4, 5, 5}, filter = {6, 4, 2, 2};
  const Tensor constant = Random(filter);
  const auto all = [&](const List& in) -> List {
    const Dims most = {kMost, kMost};
    const auto apply = [&](const Op& op, const Tensor& a, const Tensor& b, const auto&... shape) {
      return Apply(op, a, b, most, most, most, int64_t{1}, shape...);
    };
    const Tensor y = apply(prim::convolution, in[0], in[1]);
    const Dims kernel = {3, 3}, padding = {1, 1};
    const Tensor pooled = Apply(prim::max_pool, in[0], kernel, most, padding);
    return {relu(apply(prim::convolution, in[0], in[1] * 2) + y),
            apply(prim::convolution, in[0], constant),
            apply(prim::convolution_backward_input, y, in[1], image),
            apply(prim::convolution_backward_weight, y, in[0], filter),
            Apply(prim::max_pool_backward, pooled, in[0], kernel, most, padding),
            Apply(prim::avg_pool_backward, pooled, kernel, most, padding, image)};
  };
  EXPECT_TRUE(BothPathsAgree(all, {Random(image), Random(filter)}));
}

TEST(NumbersTest, AnAverageDividesByAVolumeBeyondAnyInteger) {
  const auto average = [](const List& in) -> List {
    return {Apply(prim::avg_pool, in[0], Dims(3, 1 << 30), Dims(3, 2), Dims(3, 1 << 29))};
  };
  const List inputs = {full({1, 1, 1, 1, 1}, 0x1p90)};
  EXPECT_EQ(RunOrThrow(CompileList(average, inputs), inputs)[0].ToVector<float>(),
            std::vector<float>{1});
}

TEST(NumbersTest, AViewBeyondTheLimitOnBytesIsRefused) {
  const ListFunction total = [](const List& in) -> List {
    const SymInt size = in[0].size(0);
    return {sum(expand(in[0], {size, size, size, size}))};
  };
  const Executable executable =
      ValueOrThrow(Compile(TraceList(total, {Random({3})}, {.mode = TraceMode::kSymbolic})));
  EXPECT_THAT(executable.Run({Random({1000})}).status().message(), HasSubstr("too many bytes"));
}

}  // namespace
}  // namespace isotrace
