// Random programs give the reference kernels' results at any size, however they are compiled.
#include <algorithm>
#include <cmath>
#include <random>

#include "isotrace/ir/passes.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

constexpr int kColumns = 48;
constexpr double kTolerance = 1e-4;

// Grows a pool of [batch, rows, kColumns] values. Every step is continuous in the values that carry
// rounding errors, and keeps them of order 1, so that one tolerance fits all programs.
class Builder {
 public:
  Builder(uint32_t seed, const List& inputs) : random_(seed), inputs_(inputs), pool_(inputs) {}

  List Build() {
    for (int steps = 3 + Pick(12); steps > 0; --steps) {
      pool_.push_back(expand(Step(), inputs_[0].shape()));
    }
    List results = {pool_.back(), Any()};
    for (int extra = Pick(3); extra > 0; --extra) results.push_back(Ending(Any()));
    return results;
  }

 private:
  int Pick(size_t count) { return static_cast<int>(random_() % count); }
  // Mostly a recent value, which makes chains for the compiler to fuse.
  Tensor Any() { return Pick(2) == 0 ? pool_.back() : pool_[Pick(pool_.size())]; }
  Tensor Constant(const Shape& shape) { return Random(shape, random_); }

  Tensor Step() {
    const Tensor x = Any();
    const Tensor y = Any();
    switch (Pick(6)) {
      case 0:
        return Unary(x);
      case 1:
        return Binary(x, Pick(2) == 0 ? y : Broadcast(y));
      case 2:
        return Reduction(x);
      case 3:
        return Product(x, y);
      case 4:
        return Movement(x, y);
      default:
        return Binary(Broadcast(x), y);
    }
  }

  Tensor Unary(const Tensor& x) {
    const List options = {relu(x),
                          gelu(x),
                          gelu(x, "tanh"),
                          x * sigmoid(x),
                          hardswish(x),
                          silu(x),
                          tanh(x),
                          sigmoid(x),
                          sin(x) * cos(x),
                          exp(-abs(x)),
                          log(x * x + 1),
                          sqrt(pow(x, 2) + 1),
                          rsqrt(abs(x) + 1),
                          erf(x) * 1,
                          clamp(x, -1, 0.5),
                          x / x.size(1),
                          to(to(x, DType::kFloat64) / 3, x.dtype())};
    return options[Pick(options.size())];
  }

  Tensor Binary(const Tensor& x, const Tensor& y) {
    // The inputs are exact, so comparing them is the same everywhere.
    const Tensor mask = inputs_[0] > inputs_[1];
    const List options = {
        (x + y) * 0.5, (x - y) / 2,   tanh(x * y),       x / (abs(y) + 1),
        maximum(x, y), minimum(x, y), where(mask, x, y), x * (!mask || inputs_[0] == 0)};
    return options[Pick(options.size())];
  }

  Tensor Broadcast(const Tensor& x) {
    const List options = {Constant({kColumns}),
                          Constant({}),
                          slice(x, 2, 3, 4),
                          select(x, 0, -1),
                          slice(x, 1, 0, 1),
                          full_like(x, 0.25),
                          exp(Constant({1, kColumns}) / 4)};
    return options[Pick(options.size())];
  }

  Tensor Reduction(const Tensor& x) {
    const int dim = Pick(2) == 0 ? 2 : Pick(3);
    const List options = {softmax(x, dim),
                          log_softmax(x, dim) / 4,
                          layer_norm(x, {kColumns}, Constant({kColumns}) / 2, {}, 0.5),
                          rms_norm(x, {kColumns}, {}, 0.5),
                          x - unsqueeze(mean(x, dim), dim),
                          amax(x, dim, true) - amin(x, dim, true) / 2,
                          mean(x, {0, 1}) * mean(x)};
    return options[Pick(options.size())];
  }

  Tensor Product(const Tensor& x, const Tensor& y) {
    const Tensor weight = Constant({kColumns, kColumns}) / 8;
    const Tensor bias = Constant({kColumns});
    const auto heads = [](const Tensor& t) { return transpose(unflatten(t, 2, {3, -1}), 1, 2); };
    switch (Pick(9)) {
      case 0:
        return linear(x, weight, bias) + y;
      case 1:
        return Unary(linear(x, weight, bias)) + y;
      case 2:
        return tanh(matmul(matmul(x, transpose(y, 1, 2)) / kColumns, x) / x.size(1));
      case 3:
        return tanh(matmul(y, transpose(sum(matmul(transpose(x, 1, 2), y), 0), 0, 1)) / x.numel());
      case 4:
        return silu(linear(x, weight)) * tanh(linear(x, Constant({kColumns, kColumns}) / 8, bias));
      case 5:
        return Unary(reshape(linear(flatten(x, 0, 1), weight, bias), x.shape()) * bias / 4 - 1 + y);
      case 6:
        return matmul(softmax(matmul(x / 8, transpose(y, 1, 2)) / 6, -1), x);
      case 7:
        return Convolved(x);
      default:
        const Tensor attended =
            scaled_dot_product_attention(heads(x), heads(y), heads(x), {}, Pick(2) == 0);
        return flatten(transpose(attended, 1, 2), 2);
    }
  }

  // Along the rows, with the columns as channels.
  Tensor Convolved(const Tensor& x) {
    const int64_t groups = std::array{1, 4, kColumns}[Pick(3)];
    const Tensor filter = Constant({kColumns, kColumns / groups, 3}) / 16;
    const Tensor image = transpose(x, 1, 2);
    const Tensor y = Pick(2) == 0
                         ? conv1d(image, filter, Constant({kColumns}), 1, 1, 1, groups)
                         : conv1d(constant_pad_nd(image, {2, 0}), filter, {}, 1, 0, 1, groups);
    return transpose(Unary(y * Constant({kColumns, 1}) / 2 + image), 1, 2);
  }

  Tensor Movement(const Tensor& x, const Tensor& y) {
    const Tensor indices = remainder(arange(kColumns) * 5, 7);
    const List options = {cat({slice(x, 2, 1, {}, 2), slice(y, 2, 0, kColumns / 2)}, 2),
                          slice_scatter(x, slice(y, 2, 8, 24), 2, 0, 32, 2),
                          reshape(permute(x, {2, 0, 1}), x.shape()),
                          transpose(tanh(transpose(x, 0, 2)) + transpose(y, 0, 2), 0, 2),
                          reshape(sin(flatten(x * 0.5)), x.shape()),
                          flip(x, 1),
                          index_select(x, 2, indices),
                          index_add(x, 2, indices, y / 8)};
    return options[Pick(options.size())];
  }

  Tensor Ending(const Tensor& x) {
    const List options = {mean(x),           mean(x * x, 2), mean(x, {0, 2}), transpose(x, 0, 2),
                          slice(x, 2, 5, 9), flatten(x),     inputs_[0] < 0.5};
    return options[Pick(options.size())];
  }

  std::mt19937 random_;
  List inputs_;
  List pool_;
};

List Inputs(int64_t batch, int64_t rows) {
  return {Random({batch, rows, kColumns}), Random({batch, rows, kColumns})};
}

// The builder makes every option of each step, so the graph is first cut down to those it took.
Program RandomProgram(uint32_t seed) {
  const std::vector<Dim> dims = {Dim::Named("batch", {1, 100}), Dim::Named("rows", {1, 1000}),
                                 Dim::Static()};
  const Program program = TraceList(
      [&](const List& inputs) { return Builder(seed, inputs).Build(); }, Inputs(2, 3),
      {.mode = TraceMode::kSymbolic, .names = {"x"}, .dims = {{"x_0", dims}, {"x_1", dims}}});
  return ValueOrThrow(program.Edit(EliminateDeadCode));
}

List Expected(const Program& program, const List& inputs) {
  return OnReference([&](const List& values) { return program.Call(values); }, inputs);
}

// Copies that nobody else holds, so that they can be donated.
List Donatable(const List& inputs) {
  List copies;
  for (const Tensor& x : inputs)
    copies.push_back(Tensor::FromVector(x.ToVector<float>(), x.shape()));
  return copies;
}

TEST(RandomGraphTest, OneExecutableAgreesAtEverySizeAndSoDoesEager) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    const Program program = RandomProgram(seed);
    const Executable executable =
        ValueOrThrow(Compile(program, {.threads = seed % 8 == 0 ? 3 : 0}));
    for (const List& inputs :
         {Inputs(1, 1), Inputs(3, 7), Inputs(1 + seed % 2, seed % 4 == 0 ? 150 : 16)}) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << inputs[0].type());
      const List expected = Expected(program, inputs);
      ASSERT_TRUE(Agree(RunOrThrow(executable, inputs), expected, kTolerance))
          << executable.ToString();
      ASSERT_TRUE(Agree(RunOrThrow(executable, Donatable(inputs)), expected, kTolerance));
      ASSERT_TRUE(Agree(program.Call(inputs), expected, kTolerance)) << program;
    }
  }
}

TEST(RandomGraphTest, AgreesWithEachOptimizationOffAndWithEachAlone) {
  for (uint32_t seed = 1000; seed < 1025; ++seed) {
    const Program program = RandomProgram(seed);
    const List inputs = Inputs(2, 9);
    const List expected = Expected(program, inputs);
    for (const std::string& name : OptimizationNames()) {
      std::vector<std::string> others = OptimizationNames();
      std::erase(others, name);
      for (const std::vector<std::string>& disabled : {{name}, others}) {
        const Executable executable = ValueOrThrow(Compile(program, {.disabled = disabled}));
        ASSERT_TRUE(Agree(RunOrThrow(executable, Donatable(inputs)), expected, kTolerance))
            << "seed " << seed << " without " << testing::PrintToString(disabled);
      }
    }
  }
}

TEST(RandomGraphTest, AgreesInEachOrderOfProviders) {
  for (uint32_t seed = 3000; seed < 3040; ++seed) {
    const Program program = RandomProgram(seed);
    const List inputs = Inputs(2, 1 + seed % 20);
    const List expected = Expected(program, inputs);
    for (const std::vector<std::string>& order :
         std::vector<std::vector<std::string>>{{"onednn", "simd", "reference"},
                                               {"onednn", "reference"},
                                               {"simd", "reference"},
                                               {"reference"}}) {
      const Executable executable = ValueOrThrow(Compile(program, {.kernels = Available(order)}));
      ASSERT_TRUE(Agree(RunOrThrow(executable, Donatable(inputs)), expected, kTolerance))
          << "seed " << seed << "\n"
          << executable;
    }
  }
}

TEST(RandomGraphTest, AgreesOnEachInstructionSet) {
  for (uint32_t seed = 2000; seed < 2060; ++seed) {
    const Program program = RandomProgram(seed);
    const List inputs = Inputs(2, 1 + seed % 40);
    const List expected = Expected(program, inputs);
    kernels::ForEachTarget([&] {
      ASSERT_TRUE(Agree(RunOrThrow(ValueOrThrow(Compile(program)), inputs), expected, kTolerance))
          << "seed " << seed;
    });
  }
}

}  // namespace
}  // namespace isotrace
