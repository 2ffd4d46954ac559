// No op falls to a reference kernel, or needs far more memory than its operands and results.
#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/wild_calls.h"
#include "isotrace/tests/transforms/cases.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace {
namespace {

using enum DType;
using X = const List&;

// rules_test checks that every primitive is in a case.
TEST(CliffsTest, EveryPrimitiveHasAFastKernelInEveryDType) {
  for (const Case& c : AllCases()) {
    int compiled = 0;
    for (const DType dtype :
         {kBool, kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64}) {
      const auto seed = static_cast<uint32_t>(dtype);
      Draw d(seed, seed);
      Example e = c.make(d);
      for (Tensor& x : e.inputs) x = IsFloatingTensor(x) ? to(x, dtype) : x;
      const auto run = [&](X inputs) { return e.RunOn(inputs); };
      // Many refuse some dtypes.
      if (!Catch([&] { TraceList(e.f, e.inputs), OnReference(run, e.inputs); }).ok()) continue;
      for (const StepProfile& step : ValueOrThrow(CompileList(e.f, e.inputs).Profile(e.inputs))) {
        // An empty result is no work.
        if (absl::StrContains(step.kernel, "reference") &&
            !testing::Value(step.result, testing::ContainsRegex("[[ ]0")))
          ADD_FAILURE() << c << " in " << dtype << ": " << step.kernel << " for " << step.result;
      }
      ++compiled;
    }
    EXPECT_GT(compiled, 0) << c;
  }
}

size_t BytesOf(X tensors) {
  size_t bytes = 0;
  for (const Tensor& x : tensors) bytes += x.type().is_tensor() ? ByteCount(x.type()) : 0;
  return bytes;
}

// The arena over the operands and results, apart from a little scratch for the one thread.
double ArenaShare(const ListFunction& function, X inputs) {
  constexpr double kScratchBytes = 96 << 10;
  const Executable executable = CompileList(function, inputs, {.threads = 1});
  const size_t bytes = BytesOf(inputs) + BytesOf(RunOrThrow(executable, inputs));
  return (static_cast<double>(executable.statistics().arena_bytes) - kScratchBytes) /
         static_cast<double>(bytes);
}

// Positions are i64, so a few arrays of them already are that much larger than one of bytes.
constexpr double kMostShare = 16;

// With every dimension of that size ten times as long, again and again, up to 100,000 elements.
OpCall Enlarged(OpCall call, int64_t size) {
  for (;; size *= 10) {
    OpCall next = call;
    bool grows = false;
    for (Tensor& x : next.inputs) {
      if (!x.type().is_tensor()) continue;
      Shape repeats;
      for (const SymInt& length : x.shape()) repeats.push_back(length.Is(size) ? 10 : 1);
      if (x.numel() * NumElements(repeats) > 100'000) return call;
      grows |= NumElements(repeats) > 1;
      x = repeat(x, repeats);
    }
    if (!grows) return call;
    call.inputs = next.inputs;
  }
}

TEST(CliffsTest, NoOpOfLargeOperandsNeedsAFarLargerArena) {
  WildCalls calls;
  for (const Op* op : Op::All()) {
    if (op->traits().structural) continue;
    for (int tries = 0, measured = 0; tries < 400 && measured < 2; ++tries) {
      const OpCall small = calls.Next(*op);
      const auto is_usual = [](const Tensor& x) {
        return !x.type().is_number() && (!x.defined() || x.numel() > 0);
      };
      const LimitScope scope({.memory_bytes = 1 << 28});
      if (!std::ranges::all_of(small.inputs, is_usual) || !Catch([&] { small.Infer(); }).ok())
        continue;
      const OpCall call = Enlarged(small, 2 + tries % 2);
      const List inputs(call.inputs.begin(), call.inputs.end());
      const auto apply = [&](X in) {
        const Tensors results = Dispatch({call.op, {in.begin(), in.end()}, call.attrs});
        return List(results.begin(), results.end());
      };
      if (BytesOf(inputs) < 20'000) continue;
      // The larger operands may not fit the attributes, and the elements may be bad indices.
      const absl::StatusOr<double> share = Catch([&] { return ArenaShare(apply, inputs); });
      if (!share.ok()) continue;
      EXPECT_LE(*share, kMostShare) << call;
      ++measured;
    }
  }
}

// Their attributes have to grow with their operands.
TEST(CliffsTest, NorDoLongWindowsOrAllPairs) {
  const Tensor signal = Random({1, 2, 20'000}), image = Random({1, 4, 100, 100}),
               points = Random({500, 64});
  const Tensor ids = to(abs(Random({20'000})) * 999, kInt64);
  const std::vector<std::pair<List, std::function<Tensor(X)>>> cases = {
      {{ids, ids + 7}, [](X x) { return isin(x[0], x[1]); }},
      {{ids}, [](X x) { return bincount(x[0]); }},
      {{signal}, [](X x) { return histc(x[0], 1000); }},
      {{points}, [](X x) { return pdist(x[0]); }},
      {{points}, [](X x) { return cdist(x[0], x[0], 1); }},
      {{signal}, [](X x) { return mean(unfold(x[0], 2, 400, 1), -1); }},
      {{signal}, [](X x) { return max_pool1d_with_indices(x[0], 101, 1).second; }},
      {{signal}, [](X x) { return avg_pool1d(x[0], 101, 1); }},
      {{image}, [](X x) { return max_pool2d_with_indices(x[0], 21, 1).second; }},
      {{image}, [](X x) { return adaptive_max_pool2d(x[0], {3, 3}).second; }},
      {{image}, [](X x) { return adaptive_avg_pool2d(x[0], {37, 37}); }},
      {{image, Random({4, 4, 15, 15})}, [](X x) { return conv2d(x[0], x[1]); }},
      {{Random({2, 100'000})}, [](X x) { return sum(x[0], 0); }},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_LE(ArenaShare([&](X x) { return List{cases[i].second(x)}; }, cases[i].first), 4) << i;
  }
}

TEST(CliffsTest, AttentionKeepsNoScoresHoweverItIsSpelt) {
  constexpr int64_t kLength = 1000;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto scores = [](X x) { return matmul(x[0], transpose(x[1], -1, -2)); };
  const auto attend = [](const Tensor& given, X x) { return matmul(softmax(given, -1), x[2]); };
  const auto distances = [] { return unsqueeze(arange(kLength), 1) - arange(kLength); };
  const auto lower = [] { return tril(ones({kLength, kLength})); };
  const Tensor temperatures = exp(Random({2, 1, 1}));
  const std::vector<std::function<Tensor(X)>> spellings = {
      [&](X x) { return attend(scores(x) / sqrt(full({}, 16.0)), x); },
      [&](X x) { return attend(temperatures * scores(x) / 4, x); },
      [&](X x) {
        return einsum("bhqk,bhkd->bhqd",
                      {softmax(einsum("bhqd,bhkd->bhqk", {x[0], x[1]}), -1), x[2]});
      },
      [&](X x) { return attend(masked_fill(scores(x), lower() == 0, -kInfinity), x); },
      [&](X x) { return attend(where(to(lower(), kBool), scores(x), -1e4), x); },
      [&](X x) { return attend(scores(x) + triu(full({kLength, kLength}, -kInfinity), 3), x); },
      [&](X x) { return attend(scores(x) - abs(distances()) / 8, x); },
      [&](X x) {
        return scaled_dot_product_attention(x[0], x[1], x[2], distances() > 0 && distances() < 99);
      },
      [&](X x) {
        return to(scaled_dot_product_attention(to(x[0], kFloat16), to(x[1], kFloat16),
                                               to(x[2], kFloat16), {}, true),
                  kFloat32);
      },
  };
  const List inputs = {Random({1, 2, kLength, 16}), Random({1, 2, kLength, 16}),
                       Random({1, 2, kLength, 16})};
  for (size_t i = 0; i < spellings.size(); ++i) {
    const ListFunction function = [&](X x) { return List{spellings[i](x)}; };
    EXPECT_LE(ArenaShare(function, inputs), 1.5) << i;
    EXPECT_TRUE(BothPathsAgree(function, inputs, i + 1 < spellings.size() ? 2e-5 : 0x1p-10)) << i;
  }
}

TEST(CliffsTest, ViewsAroundAProductOrOfNothingCostNothing) {
  const Tensor weight = Random({64, 64});
  const List inputs = {Random({8, 64}), zeros({0, 64})};
  const auto turned = [&](X x) { return List{transpose(linear(x[0], weight), 0, 1)}; };
  EXPECT_THAT(KernelsOf(CompileList(turned, inputs, {.int8_weights = true}), inputs),
              testing::StartsWith("simd:gemm_i8"));
  const auto joined = [](X x) { return List{exp(cat({x[1], x[0]}))}; };
  EXPECT_EQ(KernelsOf(CompileList(joined, inputs), inputs), "simd:fused");
}

}  // namespace
}  // namespace isotrace
