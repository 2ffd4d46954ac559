// What is saved comes back, and what could not is refused.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/tests/formats/saved_programs.h"
#include "isotrace/tests/support/random_program.h"
#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/origin.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace {
namespace {

using exported::TempPath;
using namespace std::string_literals;

Program Reloaded(const Program& program) {
  const Program loaded = Verified(LoadBytes(SavedBytes(program)));
  EXPECT_EQ(loaded.ToString(), program.ToString());
  EXPECT_EQ(loaded.argument_structure(), program.argument_structure());
  EXPECT_EQ(loaded.result_structure(), program.result_structure());
  EXPECT_EQ(Bits(loaded.captures()), Bits(program.captures()));
  return loaded;
}

absl::Status SaveStatus(const Program& program, const ModelState& state = {}) {
  const std::string path = TempPath("refused");
  const absl::Status status = Save(path, program, state);
  EXPECT_FALSE(std::filesystem::exists(path));
  return status;
}

Program Accumulator() {
  return ValueOrThrow(Program::Parse(R"(graph {
    input x: f32[n]
    input total: f32[2]
    s = sum(x, [0], false)
    next = add(total, s)
    doubled = mul(x, 2)
    return (s, next, doubled)
  })"));
}

TEST(SavedProgram, RandomProgramsGiveTheSameBitsAndTheSameErrors) {
  int ran = 0, refused = 0;
  for (uint32_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    const Program program = Traced({.mode = kTraceModes[seed % 3]}, RandomProgram{.seed = seed},
                                   Sample({3, 4}), Sample({2, 5}));
    const Program loaded = Reloaded(program);
    for (const int64_t rows : {3, 0, 1, 5}) {
      const auto run = [&](const Program& which) {
        manual_seed(seed);
        return Catch([&] { return Bits(which.Call({Sample({rows, 4}, 1), Sample({2, 5}, 2)})); });
      };
      const auto expected = run(program), actual = run(loaded);
      ASSERT_EQ(actual.status().code(), expected.status().code());
      if (expected.ok()) {
        EXPECT_EQ(*actual, *expected);
      }
      ++(expected.ok() ? ran : refused);
    }
  }
  EXPECT_GT(ran, 150);
  EXPECT_GT(refused, 150);
}

TEST(SavedProgram, KeepsGuardsRangesAndScopes) {
  const auto f = [](const Tensor& x) {
    const NameScope scope("größe \"1\"\n\xff");
    return x.size(0) % 2 == 0 ? x + 1 : x;
  };
  const Program loaded = Reloaded(
      Traced({.names = {"x"}, .dims = {{"x", {Dim::Named("batch", {1, 8})}}}}, f, Sample({4})));
  EXPECT_EQ(loaded.graph().Find("add")->scope(), "größe \"1\"\n\xff");
  EXPECT_TRUE(Near(loaded.Invoke(Floats({1, 2})), Floats({2, 3}), 0));
  EXPECT_FAILS(loaded.Invoke(Sample({3})), "batch");
  EXPECT_FAILS(loaded.Invoke(Sample({10})), "batch");
}

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
  std::string activation;
};
ISOTRACE_STRUCT(Layer, weight, bias, activation);

TEST(SavedProgram, KeepsStructuresAndTheirConstantsExactly) {
  const std::map<int, Layer> layers = {{2, {Floats({2}), {}, "a\0\"é"s}},
                                       {10, {Floats({3}), Floats({1}), ""}}};
  const auto constants = std::tuple(
      true, std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max(), 0.1, -0.0,
      1.0, 5e-324, std::numeric_limits<double>::infinity(), std::bit_cast<double>(~uint64_t{5}),
      std::vector<int>(), std::map<std::string, int>());
  const auto f = [](const std::map<int, Layer>& given, const SymInt& n, const auto&) {
    return std::pair(Layer{given.at(2).weight * given.at(10).weight * n, {}, "relu"}, n + 1);
  };
  const Program loaded =
      Reloaded(Traced({.mode = TraceMode::kSymbolic}, f, layers, SymInt(3), constants));
  const auto [layer, next] = loaded.Invoke<std::pair<Layer, SymInt>>(layers, SymInt(7), constants);
  EXPECT_TRUE(Near(layer.weight, Floats({42}), 0));
  EXPECT_EQ(layer.activation, "relu");
  EXPECT_EQ(next.value(), 8);

  Reloaded(Traced({}, [] {}));
}

TEST(SavedProgram, MapsEveryDTypeAndShape) {
  const std::vector<Tensor> weights = EveryDType({{}, {3}, {2, 0}, {1, 3, 5}});
  const std::vector<Tensor> results = Reloaded(Traced({}, [&] { return weights; })).Call({});
  EXPECT_EQ(Bits(results), Bits(weights));
}

TEST(SavedProgram, StoresTiedTensorsOnce) {
  const Tensor weight = Sample({1000}), tied = weight.WithType(weight.type());
  const Tensor part = weight.WithType(Type(DType::kFloat32, {2}));
  const Program program = Traced({}, [&] { return std::tuple(weight, tied, part); });
  EXPECT_LT(SavedBytes(program).size(), 6000);
  const std::vector<Tensor> captures = Reloaded(program).captures();
  ASSERT_EQ(captures.size(), 3);
  EXPECT_TRUE(captures[0].Is(captures[1]));
}

TEST(SavedProgram, KeepsState) {
  const std::string bytes = SavedBytes(Accumulator(), {{{"total", Floats({1, 2})}}, {"x"}});
  ModelState state = {{{"stale", Floats({0})}}, {"stale"}};
  const Program loaded = Verified(LoadBytes(bytes, &state));
  EXPECT_EQ(state.changed_inputs, std::vector<std::string>{"x"});
  ASSERT_EQ(state.buffers.size(), 1);
  EXPECT_TRUE(Near(loaded.Call({Floats({10}), state.buffers.at("total")})[1], Floats({11, 12}), 0));
  EXPECT_EQ(SavedBytes(loaded, state), bytes);
}

TEST(SavedProgram, KeepsAnExportedModelThatChangesABufferAndAnInput) {
  exported::Module m;
  const std::string meta = exported::Meta(exported::kF32, {1});
  const std::string total = m.Weight("buffer", "b_total", meta, "t", Floats({1}));
  const std::string x = m.Input("x", meta);
  m.Return({m.Call("aten.add_.Tensor", {{"self", total}, {"other", x}}, "sum", meta)});
  m.Call("aten.zero_.default", {{"self", x}}, "zero", meta);
  ModelState before, after;
  const Program program = Verified(LoadPt2(m.Save(), &before));
  const Program loaded = Verified(LoadBytes(SavedBytes(program, before), &after));
  EXPECT_EQ(loaded.argument_structure(), program.argument_structure());
  EXPECT_EQ(loaded.result_structure(), program.result_structure());

  using Named = std::map<std::string, Tensor>;
  const auto [y, buffers, inputs] =
      loaded.Invoke<std::tuple<Tensor, Named, Named>>(Floats({5}), after.buffers);
  EXPECT_TRUE(Near({y, buffers.at("b_total"), inputs.at(after.changed_inputs.at(0))},
                   {Floats({6}), Floats({6}), Floats({0})}, 0));
}

TEST(SavedProgram, IsASafetensorsFile) {
  const Program program = Scaling(Floats({1, 2}));
  ThrowIfError(Save(TempPath("p"), program));
  const Safetensors file = ValueOrThrow(LoadSafetensors(TempPath("p")));
  EXPECT_EQ(file.metadata.at("isotrace.graph"), program.ToString());
  EXPECT_TRUE(Near(file.tensors.at("capture"), Floats({1, 2}), 0));
}

TEST(SavedProgram, OnlyACopyIgnoresChangesInPlace) {
  const std::string path = TempPath("p");
  ThrowIfError(Save(path, Scaling(Floats({1, 2}))));
  const Program mapped = Verified(Load(path));
  // Saving over the file that the weights are mapped from.
  ThrowIfError(Save(path, mapped));
  const Program copied = Verified(Load(path, nullptr, {.map = false}));
  std::filesystem::resize_file(path, 0);
  EXPECT_TRUE(Near(mapped.Invoke(Floats({3, 3})), Floats({3, 6}), 0));
  EXPECT_TRUE(Near(copied.Invoke(Floats({3, 3})), Floats({3, 6}), 0));
}

TEST(SavedProgram, ReportsProgressAndObeysLimits) {
  const std::string path = TempPath("large");
  ThrowIfError(Save(path, Scaling(Tensor::FromVector(std::vector<float>(5'000'000)))));
  for (const bool map : {true, false}) {
    std::vector<double> seen;
    Verified(
        Load(path, nullptr, {.map = map, .on_progress = [&](double f) { seen.push_back(f); }}));
    ASSERT_GT(seen.size(), 3);
    EXPECT_TRUE(std::ranges::is_sorted(seen));
    EXPECT_GT(seen.front(), 0);
    EXPECT_EQ(seen.back(), 1);

    {
      const LimitScope small({.memory_bytes = 1 << 20});
      EXPECT_EQ(Load(path, nullptr, {.map = map}).status().code(),
                map ? absl::StatusCode::kOk : absl::StatusCode::kResourceExhausted);
    }
    std::stop_source source;
    const LimitScope stoppable({.stop = source.get_token()});
    int calls = 0;
    const auto stop = [&](double) {
      ++calls;
      source.request_stop();
    };
    EXPECT_TRUE(absl::IsCancelled(Load(path, nullptr, {.map = map, .on_progress = stop}).status()));
    EXPECT_EQ(calls, 1);
  }
}

TEST(SavedProgram, RefusesCapturesThatHaveNoLastingValue) {
  EXPECT_TRUE(IsError(SaveStatus(Scaling(Tensor::Fake(DType::kFloat32, {2}))),
                      {"refused: ", "\"capture\" has no data"}));
  const uint8_t two = 2;
  EXPECT_TRUE(IsError(SaveStatus(Scaling(Tensor::Borrow(DType::kBool, {1}, &two))), {"0 and 1"}));

  const auto save_inside = [](TraceMode mode, Tensor (*inner)(const Tensor&)) {
    const auto outer = [&](const Tensor& x) {
      ThrowIfError(SaveStatus(Traced({}, [&] { return inner(x); })));
    };
    return Trace({.mode = mode}, outer, Sample({2}));
  };
  const auto value = [](const Tensor& x) { return x + 1; };
  const auto size = [](const Tensor& x) { return ones({x.size(0)}); };
  EXPECT_ERROR(save_inside(TraceMode::kReal, value), "belongs to a trace");
  EXPECT_ERROR(save_inside(TraceMode::kSymbolic, value), "fixed shape", "make it an argument");
  EXPECT_ERROR(save_inside(TraceMode::kSymbolic, size), "number[", "make it an argument");
}

TEST(SavedProgram, SavesACaptureFromATraceThatHasEnded) {
  std::optional<Program> inner;
  Traced({}, [&](const Tensor& x) { inner = Traced({}, [&] { return x + 1; }); }, Floats({1}));
  EXPECT_TRUE(Near(Reloaded(inner.value()).Invoke(), Floats({2}), 0));
}

TEST(SavedProgram, RefusesAStateThatDoesNotFit) {
  const Tensor two = Floats({1, 2});
  const std::pair<ModelState, std::string> cases[] = {
      {{{{"other", two}}}, "\"other\", which is no tensor input"},
      {{{}, {"next"}}, "\"next\", which is no tensor input"},
      {{{{"total", Floats({1})}}}, "must be f32[2], but is f32[1]"},
      {{{{"x", Ints({1})}}}, "must be f32[n], but is i64[1]"},
      {{{{"total", Tensor()}}}, "has no data"},
      {{{{"total", two}}, {"total"}}, "twice"},
      {{{{"total", two}}, {"x", "x", "x"}}, "needs 4 new values"},
  };
  for (const auto& [state, expected] : cases) {
    EXPECT_TRUE(IsError(SaveStatus(Accumulator(), state), {expected}));
  }
}

TEST(SavedProgram, RefusesAStructureThatCouldNotLoad) {
  const auto with = [](const TreeSpec& arguments) {
    return SaveStatus(Program(Accumulator().graph().Clone(), arguments, TreeSpec::FlatList(3)));
  };
  EXPECT_TRUE(IsError(with(TreeSpec::FlatList(1)), {"has 2 inputs"}));
  EXPECT_TRUE(IsError(with({.kind = TreeSpec::Kind::kString, .text = "\xff"}), {"UTF-8"}));
  TreeSpec deep = TreeSpec::FlatList(2);
  for (int i = 0; i < 200; ++i) deep = {.kind = TreeSpec::Kind::kList, .children = {deep}};
  EXPECT_TRUE(IsError(with(deep), {"too many levels of JSON"}));
}

}  // namespace
}  // namespace isotrace
