// Computing in int8 and bf16, and weights that are stored as integers.
#include <cmath>

#include "gmock/gmock.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/status.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using testing::HasSubstr, testing::Not;
using Compute = CompileOptions::Compute;
using Weights = CompileOptions::Weights;

constexpr DType kF32 = DType::kFloat32, kI8 = DType::kInt8;

Tensor Bytes(const Shape& shape, DType dtype = kI8) {
  return to(floor(Random(shape) * 64) + (dtype == kI8 ? 0 : 128), dtype);
}

bool FallsBack(const Executable& executable) {
  return executable.ToString().find("products run in f32") != std::string::npos;
}

testing::AssertionResult Within(const Tensor& actual, const Tensor& exact, const Tensor& bound) {
  const auto excess = amax(abs(actual - exact) - bound).item<float>();
  if (excess <= 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "an element is off by " << excess << " more than its bound";
}

// What the program's only constant has become.
Tensor Stored(const Tensor& weight, Weights weights) {
  const List identity = {eye(weight.size(1))};
  const Program program =
      TraceList([&](const List& in) -> List { return {linear(in[0], weight)}; }, identity);
  return transpose(ValueOrThrow(QuantizeWeights(program, weights)).Call(identity)[0], 0, 1);
}

TEST(DequantizeTest, GroupsShareScalesAndAByteHoldsTwoHalves) {
  const Tensor bytes =
      to(Tensor::FromVector(std::vector<int64_t>{0x2f, 0x87}, {1, 2}), DType::kUInt8);
  const Tensor scale = Tensor::FromVector(std::vector<float>{1, 10}, {1, 2});
  using testing::ElementsAre;
  EXPECT_THAT(dequantize(bytes, scale, {}, 1, 4).ToVector<float>(), ElementsAre(15, 2, 70, 80));
  EXPECT_THAT(dequantize(to(bytes, kI8), scale, {}, 1, 4).ToVector<float>(),
              ElementsAre(-1, 2, 70, -80));
  EXPECT_THAT(dequantize(bytes, scale, scale).ToVector<float>(), ElementsAre(46, 1250));
  EXPECT_THROW(dequantize(bytes, ones({1, 3})), Error);
  EXPECT_THROW(dequantize(scale, scale), Error);
}

TEST(QuantizeWeightsTest, EightBitsErrByHalfAStepAndFourByLessThanPlainRounding) {
  const Tensor weight = Random({40, 256}) * Random({40, 256});
  const Tensor groups = reshape(weight, {40, 2, 128});
  // The step is rounded up to a bf16.
  EXPECT_TRUE(Within(reshape(Stored(weight, Weights::kInt8), {40, 2, 128}), groups,
                     amax(abs(groups), -1, true) * ((1 + 0x1p-7) / 254)));
  const Tensor rows = reshape(weight, {-1, 32});
  const Tensor step = gather(rows, 1, argmax(abs(rows), 1, true)) / -8;
  const Tensor plain = clamp(round(rows / step), -8, 7) * step;
  const auto squares = [&](const Tensor& x) {
    return sum(pow(reshape(x, {-1, 32}) - rows, 2)).item<float>();
  };
  EXPECT_LT(squares(Stored(weight, Weights::kInt4)), 0.95 * squares(plain));
}

TEST(QuantizeWeightsTest, OnlyWhatIsMultipliedByOrLookedUpChanges) {
  const Tensor dense = Random({64, 64}), added = Random({64, 64}), small = Random({8, 64});
  const Tensor table = Random({5000, 32}), tied = Random({40, 64}), odd = Random({50, 64});
  const Tensor infinite = where(eye(64) > 0, INFINITY, dense);
  const auto model = [&](const List& in) -> List {
    return {linear(in[0], dense),
            matmul(in[0], added) + added,
            linear(in[0], small),
            embedding(table, in[1]),
            linear(embedding(tied, in[1]), tied),
            matmul(slice(in[0], 1, 0, 50), odd),
            matmul(in[0], infinite)};
  };
  const Program program = ValueOrThrow(
      QuantizeWeights(TraceList(model, {Random({64, 64}), arange(3)}), Weights::kInt4));
  std::vector<std::string> types;
  for (const Tensor& capture : program.captures()) {
    if (capture.dtype() != DType::kBFloat16) types.push_back(capture.type().ToString());
  }
  EXPECT_THAT(types, testing::UnorderedElementsAre("i8[64, 32]", "f32[64, 64]", "f32[8, 64]",
                                                   "i8[5000, 16]", "i8[40, 64]", "i8[64, 50]",
                                                   "f32[64, 64]"));
}

TEST(QuantizeWeightsTest, ADecomposedLayerThatRepeatsItsWeightsIsStillALayer) {
  const Tensor weight = Random({40, 64});
  const List x = {Random({6, 5, 64})};
  const auto repeated = [&](const List& in) -> List {
    return {matmul(in[0], view(expand(transpose(weight, 0, 1), {2, 3, 64, 40}), {6, 64, 40}))};
  };
  const Executable layer = CompileList([&](const List& in) { return List{linear(in[0], weight)}; },
                                       x, {.compute = Compute::kInt8, .weights = Weights::kInt4});
  const Executable decomposed =
      CompileList(repeated, x, {.compute = Compute::kInt8, .weights = Weights::kInt4});
  EXPECT_EQ(KernelsOf(decomposed, x), KernelsOf(layer, x));
  EXPECT_TRUE(Agree(RunOrThrow(decomposed, x), RunOrThrow(layer, x), 0));
}

TEST(QuantizeWeightsTest, ItLeavesNoMarkOnATraceAndGradientsPassThrough) {
  const Tensor weight = Random({64, 64});
  const List x = {Random({2, 64})};
  const Program layer =
      TraceList([&](const List& in) -> List { return {linear(in[0], weight)}; }, x);
  const Program outer = TraceList(
      [&](const List& in) -> List {
        ValueOrThrow(QuantizeWeights(layer, Weights::kInt4));
        ValueOrThrow(Compile(layer, {.compute = Compute::kInt8}));
        return {-in[0]};
      },
      x);
  EXPECT_EQ(outer.ToString(),
            TraceList([](const List& in) -> List { return {-in[0]}; }, x).ToString());
  const Executable narrow =
      ValueOrThrow(Compile(ValueOrThrow(QuantizeWeights(layer, Weights::kInt4))));
  const Tensor gradient =
      Grad([&](const Tensor& y) { return sum(RunOrThrow(narrow, {y})[0]); })(x[0]);
  EXPECT_TRUE(Agree({gradient}, {expand(sum(Stored(weight, Weights::kInt4), 0), {2, 64})}));
}

TEST(IntegerWeightsTest, EveryFormStaysNarrowAndAgreesWithItsDefinition) {
  const Tensor bytes = Bytes({70, 128}), unsigned_bytes = Bytes({70, 128}, DType::kUInt8),
               pairs = Bytes({70, 64});
  const Tensor groups = Random({70, 4}) / 64, channels = Random({70, 1}) / 64,
               shifts = Bytes({70, 4});
  const Tensor halves = to(groups, DType::kFloat16), brains = to(groups, DType::kBFloat16),
               one = full({}, 0.01);
  const std::function<Tensor()> forms[] = {
      [&] { return dequantize(bytes, one); },
      [&] { return dequantize(bytes, halves, shifts); },
      [&] { return dequantize(unsigned_bytes, channels); },
      [&] { return dequantize(pairs, brains, {}, 1, 4); },
      [&] { return dequantize(pairs, groups, shifts, -1, 4); },
      [&] { return to(bytes, kF32) * channels; },
  };
  kernels::ForEachTarget([&] {
    for (const auto& form : forms) {
      const auto model = [&](const List& in) -> List {
        const Tensor weight = form();
        return {relu(linear(in[0], weight)), embedding(weight, in[1]),
                linear(in[0], slice(weight, 0, 35)) * linear(in[0], slice(weight, 0, 0, 35))};
      };
      for (const int64_t rows : {1, 9}) {
        const List in = {Random({rows, 128}), arange(4) * 20};
        const Executable executable = CompileList(model, in);
        EXPECT_TRUE(Agree(RunOrThrow(executable, in), OnReference(model, in), 1e-5));
        EXPECT_THAT(KernelsOf(executable, in),
                    testing::AllOf(HasSubstr("gemm_i"), Not(HasSubstr("reference")),
                                   Not(HasSubstr("gemm "))));
        for (const Node* capture : executable.graph().captures())
          EXPECT_LE(ByteCount(capture->type()), 70 * 128);
      }
    }
  });
}

TEST(IntegerWeightsTest, OtherUsesAndOtherOptionsGiveTheSameResults) {
  const Tensor bytes = Bytes({64, 64}), scale = Random({2, 64}) / 64, fine = Random({8, 64}) / 64;
  const auto model = [&](const List& in) -> List {
    const Tensor weight = dequantize(bytes, scale, {}, 0);
    return {matmul(in[0], weight), weight + 1, matmul(in[0], dequantize(bytes, fine, {}, 0)),
            matmul(in[0] / item(in[1]), weight)};
  };
  const List in = {Random({5, 64}), full({}, 2)};
  for (const std::string& name : OptimizationNames()) {
    EXPECT_TRUE(Agree(RunOrThrow(CompileList(model, in, {.disabled = {name}}), in),
                      OnReference(model, in), 1e-5))
        << name;
  }
  for (const std::vector<std::string>& kernels :
       {std::vector<std::string>{"reference"}, {"onednn", "simd"}, {"onednn", "reference"}}) {
    EXPECT_TRUE(Agree(RunOrThrow(CompileList(model, in, {.kernels = Available(kernels)}), in),
                      OnReference(model, in), 1e-5));
  }
}

TEST(IntegerProductsTest, OperandsThatAreBothQuantisedMultiplyIntegersWithNoFurtherError) {
  const Tensor matrix = Bytes({48, 64}), filter = Bytes({48, 32, 3, 3}),
               scale = Random({48, 1}) / 64;
  const Tensor rows = (abs(Random({2, 5, 1})) + 0.1) / 64;
  const auto model = [&](const List& in) -> List {
    const Tensor weight = dequantize(matrix, scale);
    const Tensor image = dequantize(in[1], full({}, 0.02), full({}, 100));
    return {linear(dequantize(in[0], rows, round(rows * 200)), weight),
            to(matmul(to(reshape(in[0], {10, 64}), DType::kInt32),
                      to(transpose(matrix, 0, 1), DType::kInt32)),
               kF32),
            conv2d(image, dequantize(filter, reshape(scale, {48, 1, 1, 1})), flatten(scale), 2, 1),
            linear(reshape(image, {-1, 64}), weight)};
  };
  const List in = {Bytes({2, 5, 64}), Bytes({2, 32, 7, 6}, DType::kUInt8)};
  kernels::ForEachTarget([&] {
    const Executable executable = CompileList(model, in);
    EXPECT_TRUE(Agree(RunOrThrow(executable, in), OnReference(model, in), 1e-5));
    if (FallsBack(CompileList(model, in, {.compute = Compute::kInt8}))) return;
    EXPECT_THAT(KernelsOf(executable, in),
                testing::ContainsRegex("gemm_i8_by.*gemm_i8_by.*convolution_i8_by.*gemm_i8_by"));
  });
}

struct Layers {
  List Of(const List& in, bool magnitudes = false) const {
    const auto use = [&](const Tensor& x) { return magnitudes ? abs(x) : x; };
    return {linear(use(in[0]), use(matrix), bias), conv2d(use(in[1]), use(filter), bias, 2, 1, 2),
            conv2d(use(in[1]), use(slice(slice(filter, 2, 0, 1), 3, 0, 1)))};
  }

  Tensor matrix = Random({70, 200}), filter = Random({70, 64, 3, 2}), bias = abs(Random({70}));
  List inputs = {Random({2, 9, 200}), Random({2, 64, 9, 8})};
};

TEST(ComputeTest, Int8ErrsByNoMoreThanItsSteps) {
  const Layers layers;
  const auto model = [&](const List& in) { return layers.Of(in); };
  const List exact = OnReference(model, layers.inputs);
  // Operands are within 2. An activation is off by at most 2/127, and a weight by half of that.
  const List ones_in = {ones(layers.inputs[0].shape()), ones(layers.inputs[1].shape())};
  const List weights = layers.Of(ones_in, true);
  const List activations =
      Layers{ones(layers.matrix.shape()), ones(layers.filter.shape())}.Of(layers.inputs, true);
  kernels::ForEachTarget([&] {
    const Executable executable = CompileList(model, layers.inputs, {.compute = Compute::kInt8});
    const List results = RunOrThrow(executable, layers.inputs);
    if (FallsBack(executable)) {
      EXPECT_TRUE(Agree(results, exact, 1e-5));
      return;
    }
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(Within(results[i], exact[i], (weights[i] * 2 + activations[i]) * (1.02 / 127)));
      // Independent errors add in squares: each step is uniform, and a value's variance is 4/3.
      EXPECT_LT((sum(pow(results[i] - exact[i], 2)) / sum(pow(exact[i], 2))).item<float>(),
                (16.0 + 4) / (127 * 127) / 12 / (4.0 / 3));
    }
    EXPECT_THAT(KernelsOf(executable, layers.inputs),
                testing::ContainsRegex("gemm_i8_by.*convolution_i8_by.*gemm_i8_by"));
  });
}

TEST(ComputeTest, Bf16ErrsByNoMoreThanTheRoundingOfItsOperands) {
  SKIP_WITHOUT_ONEDNN();
  const Layers layers;
  const auto model = [&](const List& in, bool magnitudes) {
    List results = layers.Of(in, magnitudes);
    const Tensor x = magnitudes ? abs(in[0]) : in[0],
                 y = reshape(magnitudes ? abs(in[1]) : in[1], {2, 64, 72});
    results.push_back(matmul(slice(x, 2, 0, 72), transpose(y, 1, 2)));
    results.push_back(
        linear(select(select(x, 0, 0), 0, 0), magnitudes ? abs(layers.matrix) : layers.matrix));
    return results;
  };
  const List exact = model(layers.inputs, false), magnitudes = model(layers.inputs, true);
  kernels::ForEachTarget([&] {
    const Executable executable = CompileList([&](const List& in) { return model(in, false); },
                                              layers.inputs, {.compute = Compute::kBFloat16});
    const List results = RunOrThrow(executable, layers.inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      // Each of two operands keeps 8 bits.
      EXPECT_TRUE(Within(results[i], exact[i], magnitudes[i] * (0x1p-7 + 1e-4))) << i;
      EXPECT_EQ(static_cast<bool>(Agree({results[i]}, {exact[i]}, 1e-5)), FallsBack(executable))
          << i;
    }
  });
}

TEST(ComputeTest, OneExecutableServesEveryLength) {
  const Tensor weight = Random({64, 64});
  const auto model = [&](const List& in) -> List {
    return {linear(relu(linear(in[0], weight)), weight)};
  };
  const Program program = TraceList(model, {Random({5, 64})}, {.mode = TraceMode::kSymbolic});
  const Executable executable =
      ValueOrThrow(Compile(program, {.compute = Compute::kInt8, .weights = Weights::kInt4}));
  const Tensor x = Random({40, 64});
  const Tensor all = RunOrThrow(executable, {x})[0];
  const size_t packed = executable.statistics().packed_weight_bytes;
  // A row's result depends on no other row.
  for (const int64_t rows : {2, 7, 33})
    EXPECT_TRUE(
        Agree(RunOrThrow(executable, {slice(x, 0, 0, rows)}), {slice(all, 0, 0, rows)}, 1e-5));
  EXPECT_EQ(executable.statistics().packed_weight_bytes, packed);
}

TEST(ComputeTest, OptionsThatWouldIgnoreItAreRefused) {
  const Program program = TraceList([](const List& in) { return in; }, {Random({2})});
  EXPECT_ERROR(Compile(program, {.kernels = {"reference"}, .compute = Compute::kInt8}),
               "needs the kernel provider simd");
  EXPECT_ERROR(Compile(program, {.kernels = {"simd"}, .compute = Compute::kBFloat16}),
               "needs the kernel provider onednn");
  EXPECT_ERROR(Compile(program, {.disabled = {"pack_weights"}, .compute = Compute::kInt8}),
               "needs pack_weights");
}

}  // namespace
}  // namespace isotrace
