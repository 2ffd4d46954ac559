// A file can call any op that is linked in, the runtime's own too, with any arguments that fit its
// schema. Compiled, each such call must give an error or what the reference kernels give.
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tests/fuzz/exercise.h"
#include "isotrace/tests/support/wild_calls.h"
#include "isotrace/tests/transforms/cases.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

// With --gtest_shuffle, each --gtest_repeat makes other calls.
WildCalls Seeded() {
  return WildCalls(GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0);
}

// A program of that one call, read from text. Some operands are constants, which reach other passes
// and kernels, and some sizes are symbolic.
absl::StatusOr<Program> AsFile(const OpCall& call, WildCalls& wild) {
  std::vector<size_t> places;
  Values arguments;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.inputs[i].type().is_tensor() || wild.OneIn(i == 0 ? 8 : 2)) continue;
    places.push_back(i);
    arguments.push_back(call.inputs[i]);
  }
  const Function function = [&](const Values& given) {
    OpCall traced = call;
    for (size_t i = 0; i < given.size(); ++i) traced.inputs[places[i]] = given[i];
    const Tensors results = Dispatch(traced);
    return Values(results.begin(), results.end());
  };
  const TraceMode mode = wild.OneIn(4) ? TraceMode::kSymbolic : TraceMode::kFake;
  const absl::StatusOr<Program> program = Trace({.mode = mode}, function, arguments);
  if (!program.ok()) return program;
  absl::StatusOr<Program> parsed = Program::Parse(program->ToString(), program->captures());
  if (!parsed.ok()) throw fuzz::Finding{absl::StrCat(parsed.status(), " in ", *program)};
  return parsed;
}

// Whether the call was valid, so that its results were compared.
bool Check(const OpCall& call, WildCalls& wild) {
  std::string text;
  try {
    const absl::StatusOr<Program> program = [&] {
      const LimitScope scope({.memory_bytes = 1 << 20});
      fuzz::Accepted(Catch([&] { Dispatch(call); }));
      return AsFile(call, wild);
    }();
    if (!fuzz::Accepted(program.status())) return false;
    text = program->ToString();
    return fuzz::Exercise(*program);
  } catch (const fuzz::Finding& finding) {
    std::string operands;
    for (const Tensor& operand : call.inputs) absl::StrAppend(&operands, operand, "\n");
    ADD_FAILURE() << call << ": " << finding.message << "\n" << text << operands;
    return false;
  }
}

TEST(WildCallsTest, EveryOpWithAnyArguments) {
  constexpr int kCallsPerOp = 60;
  WildCalls wild = Seeded();
  int total = 0, compared = 0;
  for (const Op* op : Op::All()) {
    for (int i = 0; i < kCallsPerOp; ++i, ++total) compared += Check(wild.Next(*op), wild) ? 1 : 0;
  }
  EXPECT_GT(compared, total / 5);
}

TEST(WildCallsTest, CallsThatOnceWentWrong) {
  for (const char* call : {"detach(2.0)", "roll(x, [-9223372036854775808], [0])"}) {
    const std::string text =
        absl::StrCat("graph {\n input x: f32[3]\n y = ", call, "\n return (y)\n}");
    EXPECT_TRUE(fuzz::Exercise(ValueOrThrow(Program::Parse(text)))) << call;
  }
}

TEST(WildCallsTest, ASymbolicSizeThatAScaleLeavesAsItIsIsCopied) {
  for (const char* antialias : {"false", "true"}) {
    const Program program = ValueOrThrow(
        Program::Parse(absl::StrCat("graph {\n input x: f32[1, 1, n, 2]\n guard n >= 1\n y = "
                                    "interpolate(x, [11*n//10, 2], \"linear\", false, ",
                                    antialias, ", 1.1, none, none)\n return (y)\n}")));
    const Tensor x = reshape(arange(8, DType::kFloat32), {1, 1, 4, 2});
    EXPECT_EQ(ValueOrThrow(ValueOrThrow(Compile(program)).Run({x}))[0].ToVector<float>(),
              x.ToVector<float>());
  }
}

// Layers large enough for the kernels that small tensors do not reach.
std::vector<Example> WideLayers() {
  const Tensor q = ones({2, 3, 8}), k = ones({2, 17, 8}), image = ones({1, 32, 12, 12});
  const auto attend = [](const Tensor& scores, const Tensor& v) -> Values {
    return {matmul(softmax(scores, -1), v)};
  };
  const auto scores = [](const Values& in) { return matmul(in[0], transpose(in[1], -1, -2)); };
  return {
      {{q, k}, [=](const Values& in) { return attend(scores(in), in[1]); }},
      {{q, k, ones({3, 17})}, [=](const Values& in) { return attend(scores(in) + in[2], in[1]); }},
      {{q, k, ones({17}) > 0},
       [=](const Values& in) { return attend(where(in[2], scores(in), -1.0), in[1]); }},
      {{image, ones({32, 32, 3, 3}), ones({32, 1, 3, 3})},
       [](const Values& in) -> Values {
         return {conv2d(in[0], in[1], {}, 1, 1), conv2d(in[0], in[2], {}, 1, 1, 1, 32),
                 hardswish(max_pool2d(in[0], 2))};
       }},
      {{ones({5, 40}), ones({40, 70})},
       [](const Values& in) -> Values { return {matmul(in[0], in[1])}; }},
  };
}

// The calls of a graph, on new operands. Those of f64 become f32, which has the fast kernels.
void Collect(const Graph& graph, Draw& draw, std::multimap<std::string, OpCall>& calls) {
  constexpr size_t kMostPerOp = 12;
  for (const Node& node : graph) {
    if (!node.is_call() || calls.count(node.op().name()) >= kMostPerOp) continue;
    OpCall call{node.op(), {}, node.attrs()};
    for (const Node* input : node.inputs()) {
      const Type& type = input->type();
      if (!type.is_static()) break;
      if (!type.is_tensor()) {
        call.inputs.push_back(type.is_number() ? Tensor::Number(type.number()) : Tensor());
      } else if (IsFloating(type.dtype())) {
        call.inputs.push_back(to(draw.Real(type.shape()), DType::kFloat32));
      } else {
        call.inputs.push_back(to(draw.Mask(type.shape()), type.dtype()));
      }
    }
    if (call.inputs.size() == node.inputs().size() && node.size_inputs().empty())
      calls.emplace(node.op().name(), std::move(call));
  }
}

// Few random calls of an op with many arguments are valid, so these start from ones that are.
TEST(WildCallsTest, ValidCallsWithAnArgumentChanged) {
  constexpr int kChangesPerOp = 80;
  Draw draw(1, 1);
  std::vector<Example> examples = WideLayers();
  for (const Case& one : AllCases()) examples.push_back(one.make(draw));
  std::multimap<std::string, OpCall> calls;
  // What the compiler leaves in a graph goes to a kernel.
  std::set<const Op*> with_kernels;
  for (const Example& example : examples) {
    const Program program =
        ValueOrThrow(Trace({.mode = TraceMode::kFake}, example.f, example.inputs));
    const Executable executable = ValueOrThrow(Compile(program));
    Collect(executable.graph(), draw, calls);
    Collect(program.graph(), draw, calls);
    for (const Node& node : executable.graph()) {
      if (node.is_call() && node.op().is_composite()) with_kernels.insert(&node.op());
    }
  }
  EXPECT_TRUE(with_kernels.contains(&Op::Named("recognized_attention")));

  WildCalls wild = Seeded();
  for (const Op* op : Op::All()) {
    const auto [first, last] = calls.equal_range(op->name());
    int compared = 0;
    auto next = first;
    for (int i = 0; first != last && i < kChangesPerOp * (with_kernels.contains(op) ? 5 : 1); ++i) {
      const OpCall changed = wild.Mutated(next->second);
      compared += Check(wild.OneIn(4) ? wild.Mutated(changed) : changed, wild) ? 1 : 0;
      if (++next == last) next = first;
    }
    EXPECT_TRUE(compared > 0 || !with_kernels.contains(op)) << op->name();
  }
}

}  // namespace
}  // namespace isotrace
