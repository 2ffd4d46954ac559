// Every rule against an oracle that knows no rule: finite differences, and a loop.
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tests/transforms/cases.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace {
namespace {

constexpr uint32_t kSeeds = 8;
// Central differences err by about kStep^2 from truncation and 1e-16 / kStep from rounding.
constexpr double kStep = 1e-6, kTolerance = 1e-6;

// The example as a function of a seeded, non-empty subset of its floating inputs.
Example OfSomeInputs(const Example& whole, Draw& d) {
  std::vector<size_t> floating, chosen;
  for (size_t i = 0; i < whole.inputs.size(); ++i) {
    if (IsFloatingTensor(whole.inputs[i])) floating.push_back(i);
  }
  const size_t certain = floating[d.Int(0, std::ssize(floating) - 1)];
  Example part;
  for (const size_t i : floating) {
    if (i != certain && d.Coin()) continue;
    chosen.push_back(i);
    part.inputs.push_back(whole.inputs[i]);
  }
  part.f = [whole, chosen](const Values& given) {
    Values all = whole.inputs;
    for (size_t i = 0; i < given.size(); ++i) all[chosen[i]] = given[i];
    return whole.RunOn(all);
  };
  return part;
}

Values FiniteDifference(const Example& e, const Values& direction) {
  const auto at = [&](double step) {
    return e.f(TreeMap([&](Tensor x, Tensor v) { return x + v * step; }, e.inputs, direction));
  };
  const auto slope = [](const Tensor& a, const Tensor& b) {
    return IsFloatingTensor(a) ? (a - b) / (2 * kStep) : zeros_like(a);
  };
  return TreeMap(slope, at(kStep), at(-kStep));
}

Tensor Dot(const Values& a, const Values& b) {
  Tensor total = zeros({}, DType::kFloat64);
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i].defined()) total += sum(a[i] * b[i]);
  }
  return total;
}

void CheckDerivatives(const Example& whole, Draw& d) {
  const Example e = OfSomeInputs(whole, d);
  const Values direction = d.Like(e.inputs), expected = FiniteDifference(e, direction);
  const auto [values, tangents] = Jvp(e.f, e.inputs, direction);
  EXPECT_TRUE(Near(values, e.Run(), 1e-12));
  EXPECT_TRUE(Near(tangents, expected, kTolerance)) << "forward";
  const auto [results, pull] = Vjp(e.f, e.inputs);
  const Values weights = d.Like(results), pulled = pull(weights);
  EXPECT_TRUE(Near(results, values, 1e-12));
  for (size_t i = 0; i < pulled.size(); ++i) EXPECT_TRUE(pulled[i].type().Is(e.inputs[i].type()));
  EXPECT_TRUE(Near(Dot(pulled, direction), Dot(weights, expected), kTolerance)) << "reverse";
}

// A case's function, or one made from it, with a seeded subset of its inputs batched along seeded
// axes.
struct Batch {
  Batch(const Case& c, uint32_t seed, int64_t size) {
    for (int64_t i = 0; i < size; ++i) {
      Draw d(seed, 100 * seed + i);
      examples.push_back(c.make(d));
    }
    Draw d(seed + 1000, 0);
    inputs = examples[0].inputs;
    const size_t certain = d.Int(0, std::ssize(inputs) - 1);
    options = {.in = {}, .out = {d.Int(-1, 0)}, .randomness = Randomness::kSame};
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t axis = d.Int(-inputs[i].dim() - 1, inputs[i].dim());
      const bool batched = d.Coin() || i == certain;
      Values parts;
      for (Example& e : examples) parts.push_back(e.inputs[i] = batched ? e.inputs[i] : inputs[i]);
      if (batched) inputs[i] = stack(parts, axis);
      options.in.push_back(batched ? std::optional(axis) : kShared);
    }
  }

  // Takes the inputs as separate arguments, so that each can have an axis.
  Example Mapped(const Function& f) const {
    VmapOptions padded = options;
    padded.in.resize(4, kShared);
    return {inputs, [f, padded](Values x) {
              x.resize(4);
              const auto one = [&](const auto&... each) {
                return f(Flatten(Values{each...}).leaves);
              };
              return Vmap(one, padded)(x[0], x[1], x[2], x[3]);
            }};
  }

  Values Looped(const Function& f) const {
    std::vector<Values> columns;
    for (const Example& e : examples) {
      const Values results = Example{e.inputs, f}.Run();
      columns.resize(results.size());
      for (size_t i = 0; i < results.size(); ++i) columns[i].push_back(results[i]);
    }
    Values stacked;
    for (const Values& column : columns) stacked.push_back(stack(column, *options.out[0]));
    return stacked;
  }

  const Function& f() const { return examples[0].f; }

  std::vector<Example> examples;
  Values inputs;
  VmapOptions options;
};

class EachOp : public testing::TestWithParam<Case> {
 protected:
  static void ForEachSeed(const std::function<void(uint32_t, const Example&, Draw&)>& check) {
    for (uint32_t seed = 0; seed < kSeeds; ++seed) {
      Draw d(seed, seed);
      const Example e = GetParam().make(d);
      SCOPED_TRACE(testing::Message()
                   << "seed " << seed << ": " << testing::PrintToString(e.inputs));
      check(seed, e, d);
    }
  }

  // The function's derivatives, in each mode.
  static std::vector<Function> Derivatives(const Function& f) { return {Pushed(f), Pulled(f)}; }
};

TEST_P(EachOp, FirstDerivativesMatchFiniteDifferences) {
  ForEachSeed([](uint32_t, const Example& e, Draw& d) {
    for (int subset = 0; subset < 3; ++subset) CheckDerivatives(e, d);
  });
}

TEST_P(EachOp, SecondDerivativesMatchFiniteDifferences) {
  ForEachSeed([](uint32_t, const Example& e, Draw& d) {
    for (const Function& f : Derivatives(e.f)) CheckDerivatives({e.inputs, f}, d);
  });
}

TEST_P(EachOp, VmapMatchesALoop) {
  ForEachSeed([](uint32_t seed, const Example&, Draw& d) {
    const Batch batch(GetParam(), seed, d.Int(1, 4));
    EXPECT_TRUE(Near(batch.Mapped(batch.f()).Run(), batch.Looped(batch.f()), 1e-12));
    for (const Function& f : Derivatives(batch.f())) {
      EXPECT_TRUE(Near(batch.Mapped(f).Run(), batch.Looped(f), 1e-10)) << "of a derivative";
    }
  });
}

TEST_P(EachOp, VmapIsDifferentiable) {
  ForEachSeed([](uint32_t seed, const Example&, Draw& d) {
    const Batch batch(GetParam(), seed, 3);
    CheckDerivatives(batch.Mapped(batch.f()), d);
  });
}

std::string GuardsOf(const Program& program) { return absl::StrJoin(program.guards(), ", "); }

Values Replay(const Program& program, const Values& inputs) {
  return Example{inputs, [&](const Values& x) { return program.Call(x); }}.Run();
}

TEST_P(EachOp, DerivativesAddNoGuard) {
  ForEachSeed([](uint32_t, const Example& e, Draw&) {
    const Program plain = Traced({.mode = TraceMode::kSymbolic}, e.f, e.inputs);
    for (const Function& f : Derivatives(e.f)) {
      const Program program = Traced({.mode = TraceMode::kSymbolic}, f, e.inputs);
      EXPECT_EQ(GuardsOf(program), GuardsOf(plain));
      EXPECT_TRUE(Near(Replay(program, e.inputs), Example{e.inputs, f}.Run(), 1e-12));
    }
  });
}

TEST_P(EachOp, VmapTracedOnOneExampleServesAnyBatch) {
  ForEachSeed([](uint32_t seed, const Example&, Draw&) {
    const Batch one(GetParam(), seed, 1), three(GetParam(), seed, 3);
    TraceOptions options = {.mode = TraceMode::kFake, .names = {"x"}};
    for (size_t i = 0; i < one.inputs.size(); ++i) {
      std::vector<Dim> dims(one.inputs[i].dim());
      if (one.options.in[i]) dims[WrapDim(*one.options.in[i], dims.size())] = Dim::Named("batch");
      options.dims.emplace_back("x_" + std::to_string(i), dims);
    }
    const Function f = Derivatives(one.f()).back();
    const Program program = Traced(options, one.Mapped(f).f, one.inputs);
    EXPECT_EQ(GuardsOf(program), "");
    EXPECT_TRUE(Near(Replay(program, three.inputs), three.Looped(f), 1e-10));
  });
}

INSTANTIATE_TEST_SUITE_P(All, EachOp, testing::ValuesIn(AllCases()),
                         testing::PrintToStringParamName());

// `getitem` exists only in graphs, and no mode meets it.
bool NeedsRules(const Op& op) { return op.kind() == Op::Kind::kPrimitive && op != prim::getitem; }

TEST(Registry, EveryPrimitiveHasItsRulesOrAZeroDerivative) {
  for (const Op* op : Op::All()) {
    if (!NeedsRules(*op)) continue;
    const auto rules = transforms::RulesOf(*op);
    EXPECT_NE(rules->vjp != nullptr, rules->zero_derivative) << op->name();
    EXPECT_NE(rules->jvp || rules->dual_call, rules->zero_derivative) << op->name();
    const bool has_operand = std::ranges::any_of(op->params(), &Param::is_operand);
    EXPECT_EQ(rules->vmap || rules->batched_call, has_operand) << op->name();
  }
}

class Census final : public DispatchMode {
 public:
  bool Keeps(const Op& composite) const override {
    return transforms::RulesOf(composite)->vjp || transforms::RulesOf(composite)->vmap;
  }
  Tensors Handle(const OpCall& call) override {
    seen.insert(&call.op);
    return Dispatch(call);
  }

  std::set<const Op*> seen;
};

TEST(Registry, EveryPrimitiveAndEveryOtherOpWithARuleIsInACase) {
  Census census;
  for (const Case& c : AllCases()) {
    Draw d(0, 0);
    const Example e = c.make(d);
    const ModeScope scope(census);
    e.Run();
  }
  for (const Op* op : Op::All()) {
    const auto rules = transforms::RulesOf(*op);
    if (!NeedsRules(*op) && !rules->vjp && !rules->vmap) continue;
    EXPECT_TRUE(census.seen.contains(op)) << op->name();
  }
}

}  // namespace
}  // namespace isotrace
