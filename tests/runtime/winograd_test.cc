// Where Winograd's rounding errors would show, and where it may still be used.
#include <functional>
#include <vector>

#include "gmock/gmock.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using testing::HasSubstr;
using testing::Not;
using T = const Tensor&;
using Use = std::function<Tensor(T)>;

// Ones, with a square hole.
Tensor Mask(int64_t begin, int64_t end) {
  const Tensor inside = logical_and(arange(16) >= begin, arange(16) < end);
  const Tensor hole = logical_and(unsqueeze(inside, 1), inside);
  return expand(to(logical_not(hole), DType::kFloat32), {1, 32, 16, 16});
}

ListFunction Counting(Use use) {
  return [filter = ones({32, 32, 3, 3}), use = std::move(use)](const List& in) -> List {
    return {use(conv2d(in[0], filter, {}, 1, 1))};
  };
}

std::string KernelsFor(const ListFunction& function,
                       const CompileOptions& options = {.threads = 1}) {
  const List inputs = {Mask(5, 11)};
  const Executable executable = CompileList(function, inputs, options);
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(function, inputs), 1e-4))
      << executable.ToString();
  return KernelsOf(executable, inputs);
}

TEST(WinogradTest, ACountThatIsComparedRoundedOrDividedByIsExact) {
  for (const Use& use : std::vector<Use>{
           [](T n) { return n > 0; },
           [](T n) { return n == 288; },
           [](T n) { return sum(relu(n - 96), 1) != 0; },
           [](T n) { return 288 / (n + 1e-8) * clamp(n, 0, 1); },
           [](T n) { return 1 / where(n > 0, n, 1); },
           [](T n) { return where(n <= 96, 0, n); },
           [](T n) { return masked_fill(ones_like(n), n == 0, 5); },
           [](T n) { return to(max_pool2d(n, 2), DType::kInt32); },
           [](T n) { return floor(n / 32); },
           [](T n) { return sign(n); },
           [](T n) { return pow(n + 1e-8, -0.5); },
           [](T n) { return log(transpose(n, 1, 3) + 1e-8); },
           [](T n) { return argmax(flatten(n, 2), 2); },
           [](T n) { return Cond(arange(1) == 0, [&] { return n > 0; }, [&] { return n < 0; }); },
       }) {
    EXPECT_THAT(KernelsFor(Counting(use)), Not(HasSubstr("winograd")));
  }
  const ListFunction count = Counting([](T n) { return n; });
  const ListFunction in_a_branch = [&](const List& in) -> List {
    return {Cond(sum(in[0]) > 0, [&] { return count(in)[0]; }, [&] { return in[0]; }) == 288};
  };
  EXPECT_THAT(KernelsFor(in_a_branch), Not(HasSubstr("winograd")));
}

TEST(WinogradTest, ActivationsNormsAndFurtherProductsKeepIt) {
  const Tensor slopes = Random({32}), head = ones({1, 32, 1, 1});
  for (const Use& use : std::vector<Use>{
           [](T n) { return relu(n); },
           [](T n) { return leaky_relu(n - 100, 0.1); },
           [&](T n) { return prelu(n - 100, slopes); },
           [](T n) { return elu(n - 100); },
           [](T n) { return mish(n / 64); },
           [](T n) { return softplus(n / 64, 2); },
           [](T n) { return silu(group_norm(n, 4)); },
           [](T n) { return softmax(n / 64, 1); },
           [](T n) { return n / 3; },
           [&](T n) { return conv2d(n, head) > 1000; },
       }) {
    EXPECT_THAT(KernelsFor(Counting(use)), HasSubstr("winograd"));
  }
}

TEST(WinogradTest, AWindowOfZerosGivesExactlyTheBias) {
  const Tensor filter = Random({48, 32, 3, 3}) / 3, bias = Random({48}) / 3;
  const ListFunction layer = [&](const List& in) -> List {
    return {conv2d(in[0], filter, bias, 1, 1)};
  };
  const Tensor image = Random({1, 32, 16, 16}) * 1000 / 3, level = reshape(bias, {48, 1, 1});
  kernels::ForEachTarget([&] {
    const Executable executable = CompileList(layer, {image}, {.threads = 1});
    EXPECT_THAT(KernelsOf(executable, {image}), HasSubstr("winograd"));
    for (const auto& [begin, end] : {std::pair{5, 11}, {0, 2}, {1, 4}, {2, 5}, {7, 10}, {12, 16}}) {
      const List inputs = {image * Mask(begin, end)};
      const List actual = RunOrThrow(executable, inputs), expected = OnReference(layer, inputs);
      EXPECT_TRUE(Agree(actual, expected, 1e-5));
      EXPECT_GT(sum(expected[0] == level).item<int>(), 0);
      EXPECT_TRUE(Agree({actual[0] == level}, {expected[0] == level}));
    }
  });
}

TEST(WinogradTest, ItCanBeTurnedOff) {
  const ListFunction count = Counting([](T n) { return n; });
  EXPECT_THAT(OptimizationNames(), testing::Contains("winograd"));
  EXPECT_THAT(KernelsFor(count), HasSubstr("winograd"));
  EXPECT_THAT(KernelsFor(count, {.threads = 1, .disabled = {"winograd"}}),
              Not(HasSubstr("winograd")));
}

}  // namespace
}  // namespace isotrace
