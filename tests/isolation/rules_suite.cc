// Rules 2 to 6. The gradient side of rule 4 is in gradients_test.cc.
#include <optional>
#include <stdexcept>
#include <thread>

#include "isotrace/tests/isolation/nesting.h"

namespace isotrace {
namespace {

std::string Guards(const Program& program) {
  std::string text;
  for (const SymBool& guard : program.guards()) text += guard.ToString() + ";";
  return text;
}

// The ops, less those that only read sizes.
std::string Work(const Program& program) {
  std::string ops = OpNames(program);
  for (size_t at = 0; (at = ops.find("sym_size ")) != std::string::npos;) ops.erase(at, 9);
  return ops;
}

bool IsSymbolic(const TraceOptions& options) { return options.mode == TraceMode::kSymbolic; }

TEST_P(Nesting, CallingAProgramIsRecordedAtEveryDepth) {
  const auto middle = [&](const Tensor& x) {
    return cos(Traced(Inner(), [](const Tensor& y) { return sin(y) * 2; }, x).Call({x})[0]);
  };
  const auto outer = [&](const Tensor& a) {
    return exp(Traced(Middle(), middle, a).Call({-a})[0]);
  };
  const auto inlined = [](const Tensor& a) { return exp(cos(sin(-a) * 2)); };
  EXPECT_EQ(Traced(Outer(), outer, a_).ToString(), Traced(Outer(), inlined, a_).ToString());
}

TEST_P(Nesting, GuardsBindTheEnclosingTraceOnlyWhenCalled) {
  const auto branch = [](const Tensor& x) { return x.size(0) > 2 ? sin(x) : cos(x); };
  const auto outer = [&](bool call) {
    const auto middle = [&](const Tensor& x) { return Traced(Inner(), branch, x).Call({x}); };
    return Traced(
        Outer(),
        [&](const Tensor& a) {
          const Program program = Traced(Middle(), middle, a);
          return call ? program.Call({a})[0] : a;
        },
        a_);
  };
  EXPECT_EQ(Guards(outer(false)), "");
  const Program called = outer(true);
  EXPECT_EQ(Guards(called), IsSymbolic(Outer()) ? "s0 >= 3;" : "");
  EXPECT_EQ(OpNames(called), "sin");
}

TEST_P(Nesting, CallingAProgramWhoseGuardFailsIsAnError) {
  const auto branch = [](const Tensor& x) { return x.size(0) > 3 ? sin(x) : cos(x); };
  const Program inner = Traced(Inner(), branch, Sample({4, 4}));
  const auto outer = [&](const Tensor& a) {
    return Trace(Middle(), [&](const Tensor& x) { return inner.Call({x}); }, a).status().ToString();
  };
  const std::string message = Traced(Outer(), outer, a_).result_structure().text;
  EXPECT_NE(message.find(IsSymbolic(Inner()) ? "the guard s0 >= 4 fails" : "must be f32[4, 4]"),
            std::string::npos)
      << message;
}

TEST_P(Nesting, OuterTensorsAndSizesBecomeInputsOrCaptures) {
  const auto outer = [&](const Tensor& a, const Tensor& b) {
    const SymInt rows = a.size(0);
    const auto middle = [&](const Tensor& x, const SymInt& n) {
      const Program inner =
          Traced(Inner(), [&](const Tensor& y) { return y * b + x + ones({rows, 1}) * n; }, x);
      EXPECT_TRUE(std::ranges::any_of(inner.captures(),
                                      [&](const Tensor& capture) { return capture.Is(b); }));
      return inner.Call({x});
    };
    return Traced(Middle(), middle, a, rows).Call({a, Tensor::Number(rows)});
  };
  const auto inlined = [](const Tensor& a, const Tensor& b) {
    return a * b + a + ones({a.size(0), 1}) * a.size(0);
  };
  const Program program = Traced(Outer(), outer, a_, b_);
  EXPECT_TRUE(program.captures().empty());
  // The compiler picks the order of operands, so compare what does not depend on it.
  const Program expected = Traced(Outer(), inlined, a_, b_);
  EXPECT_EQ(program.graph().size(), expected.graph().size());
  EXPECT_EQ(Guards(program), Guards(expected));
  const std::vector<Tensor> fakes = {Tensor::Fake(DType::kFloat32, {7, 5}),
                                     Tensor::Fake(DType::kFloat32, {5})};
  if (IsSymbolic(Outer())) {
    const Program resized = Traced(
        {.mode = TraceMode::kFake}, [&](const std::vector<Tensor>& in) { return program.Call(in); },
        fakes);
    EXPECT_NE(resized.ToString().find("ones([7, 1]"), std::string::npos) << resized;
    EXPECT_NE(resized.ToString().find("mul(ones, 7)"), std::string::npos) << resized;
  }
}

TEST_P(Nesting, OnlyReadingTheDataOfAnOuterTensorIsAnError) {
  const auto outer = [&](const Tensor& a) {
    Traced(
        Middle(),
        [&](const Tensor& x) {
          EXPECT_EQ(
              OpNames(Traced(Inner(), [&](const Tensor& y) { return sum(y + a); }, x)), "add sum");
          EXPECT_ERROR(Trace(
                           Inner(), [](const Tensor& y) { return sum(y).item<float>(); }, x),
                       "cannot read", "Cond");
          EXPECT_ERROR(Trace(Inner(), [&] { return a.ToVector<float>(); }), "cannot read", "Cond");
        },
        a);
  };
  EXPECT_EQ(OpNames(Traced(Outer(), outer, a_)), "");
}

TEST_P(Nesting, AValueThatLeaksFromAnInnerTraceIsNeverFrozen) {
  const auto outer = [&](const Tensor& a) {
    Tensor leaked;
    Traced(Middle(), [&](const Tensor& x) { leaked = sin(x); }, a);
    return leaked + 1;
  };
  EXPECT_ERROR(Trace(Outer(), outer, a_), "made by sin at tests/isolation/rules_suite.cc");
}

TEST_P(Nesting, ATraceThatIsNotIsolatedIsSeenByTheEnclosingOnes) {
  const auto record = [&](bool middle_isolated, bool inner_isolated) {
    TraceOptions middle = Middle(), inner = Inner();
    middle.isolated = middle_isolated;
    inner.isolated = inner_isolated;
    std::string middle_ops;
    const Program outer = Traced(
        Outer(),
        [&](const Tensor& a) {
          middle_ops = Work(Traced(
              middle,
              [&](const Tensor& x) {
                const auto body = [](const Tensor& y) {
                  return y.size(0) > 2 ? ones({y.size(1)}) : sin(y);
                };
                EXPECT_EQ(Work(Traced(inner, body, cos(x))), "ones");
              },
              a));
          return -a;
        },
        a_);
    return Work(outer) + " | " + middle_ops + " | " + Guards(outer);
  };
  EXPECT_EQ(record(true, true), "neg | cos | ");
  EXPECT_EQ(record(true, false), "neg | cos ones | ");
  EXPECT_EQ(record(false, true), "cos neg | cos | ");
  EXPECT_EQ(record(false, false),
            std::string("cos ones neg | cos ones | ") + (IsSymbolic(Outer()) ? "s0 >= 3;" : ""));
}

template <typename Level>
class SinToCos final : public Level {
 public:
  Tensors Handle(const OpCall& call) override {
    seen += call.name() + " ";
    // Its own `cos` is not seen, since the mode is suspended here.
    return call.name() == "sin" ? Tensors{cos(call.inputs[0])} : Dispatch(call);
  }
  std::string seen;
};

template <typename Level>
void ExpectActiveInside(const TraceOptions& outer, const TraceOptions& middle,
                        const TraceOptions& inner) {
  SinToCos<Level> outside, between;
  const ModeScope scope(outside);
  const Program program = Traced(
      outer,
      [&](const Tensor& a) {
        const ModeScope inner_scope(between);
        const Program second = Traced(
            middle,
            [&](const Tensor& x) {
              EXPECT_EQ(OpNames(Traced(inner, [](const Tensor& y) { return sin(y); }, x)), "cos");
              return exp(x);
            },
            a);
        EXPECT_EQ(OpNames(second), "exp");
        return sin(a);
      },
      Sample({2}));
  EXPECT_EQ(OpNames(program), "cos");
  EXPECT_EQ(between.seen, "sin exp sin ");
  EXPECT_EQ(outside.seen, "cos exp cos ");
}

TEST_P(Nesting, FunctionLevelModesStayActiveInside) {
  ExpectActiveInside<FunctionMode>(Outer(), Middle(), Inner());
}

TEST_P(Nesting, DispatchLevelModesStayActiveInside) {
  ExpectActiveInside<DispatchMode>(Outer(), Middle(), Inner());
}

TEST_P(Nesting, EveryWayOutRestoresTheStack) {
  struct NoStandardException {};
  const auto outer = [&](const Tensor& a) {
    const Program middle = Traced(
        Middle(),
        [&](const Tensor& x) {
          const auto throws = [](const Tensor& y) -> Tensor {
            throw std::runtime_error("stop at " + sin(y).type().ToString());
          };
          EXPECT_ERROR(Trace(Inner(), throws, x), "stop at f32");
          EXPECT_THROW(
              Trace(Inner(), []() -> Tensor { throw NoStandardException(); }).IgnoreError(),
              NoStandardException);
          Intercept<DispatchMode> mode("tanh",
                                       [](const OpCall& /*call*/) { Fail("the handler throws"); });
          const ModeScope scope(mode);
          EXPECT_ERROR(
              Trace(Inner(), [](const Tensor& y) { return tanh(y); }, x), "the handler throws");
          EXPECT_FAILS(tanh(x), "the handler throws");
          return cos(x);
        },
        a);
    EXPECT_EQ(OpNames(middle), "cos");
    return tanh(a);
  };
  EXPECT_EQ(OpNames(Traced(Outer(), outer, a_)), "tanh");
  EXPECT_FALSE(AnyModeActive());
  EXPECT_EQ(ShapeEnv::Current(), nullptr);
}

TEST_P(Nesting, EachThreadHasAStackOfItsOwn) {
  const auto outer = [&](const Tensor& a) {
    const Program middle = Traced(
        Middle(),
        [&](const Tensor& x) {
          std::thread([&] {
            EXPECT_FALSE(AnyModeActive());
            EXPECT_EQ(sin(Tensor::Fake(DType::kFloat32, {2})).type().ToString(), "f32[2]");
            EXPECT_EQ(OpNames(Traced(Inner(), [](const Tensor& y) { return exp(y); }, b_)), "exp");
          }).join();
          return cos(x);
        },
        a);
    EXPECT_EQ(OpNames(middle), "cos");
    return -a;
  };
  EXPECT_EQ(OpNames(Traced(Outer(), outer, a_)), "neg");
}

TEST_P(Nesting, TracingLeavesTheGeneratorAlone) {
  manual_seed(7);
  const auto outer = [&](const Tensor& a) {
    const uint64_t before = Generator::Current().counter();
    Traced(
        Middle(),
        [&](const Tensor& x) {
          Traced(Inner(), [](const Tensor& y) { return dropout(y); }, x);
          return dropout(x);
        },
        a);
    EXPECT_EQ(Generator::Current().counter(), before);
    return dropout(a);
  };
  Traced(Outer(), outer, a_);
  EXPECT_EQ(Generator::Current().seed(), 7);
  EXPECT_EQ(Generator::Current().counter(), 0);
}

}  // namespace
}  // namespace isotrace
