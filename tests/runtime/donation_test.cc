#include <set>

#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

// A step with momentum, whose gradient reads the weights.
List Update(const List& state) {
  const Tensor gradient = matmul(state[0], state[0]) / 64;
  const Tensor momentum = state[1] * 0.9 + gradient;
  return {state[0] - momentum * 0.01, momentum};
}

List FreshState() {
  std::mt19937 random(1);
  return {Random({64, 64}, random), Random({64, 64}, random)};
}

TEST(DonationTest, StateThatNobodyHoldsIsUpdatedInPlace) {
  const Executable step = CompileList(Update, FreshState());
  List state = FreshState();
  List expected = FreshState();
  const std::set<const void*> memory = {state[0].data(), state[1].data()};
  for (int i = 0; i < 5; ++i) {
    state = RunOrThrow(step, std::move(state));
    expected = OnReference(Update, expected);
    EXPECT_EQ((std::set{state[0].data(), state[1].data()}), memory);
  }
  EXPECT_TRUE(Agree(state, expected));
}

TEST(DonationTest, ATensorThatIsStillHeldNeverChanges) {
  const Executable step = CompileList(Update, FreshState());
  const List expected = OnReference(Update, FreshState());

  const List state = FreshState();
  EXPECT_TRUE(Agree(*step.Run(state), expected));
  EXPECT_TRUE(Agree(state, FreshState(), 0));

  List moved = FreshState();
  const List views = {flatten(moved[0]), moved[1]};
  EXPECT_TRUE(Agree(RunOrThrow(step, std::move(moved)), expected));
  EXPECT_TRUE(Agree(views, {flatten(state[0]), state[1]}, 0));
}

TEST(DonationTest, BorrowedMemoryAndRepeatedArgumentsAreLeftAlone) {
  const Executable step = CompileList(Update, FreshState());
  const std::vector<float> ones(64 * 64, 1);
  List borrowed;
  for (int i = 0; i < 2; ++i) {
    borrowed.push_back(
        Tensor::FromMemory(DType::kFloat32, {64, 64}, {ones.data(), [](const void*) {}}));
  }
  RunOrThrow(step, std::move(borrowed));
  EXPECT_EQ(ones, std::vector<float>(64 * 64, 1));

  const auto twice = [] { return List(2, FreshState()[0]); };
  EXPECT_TRUE(Agree(RunOrThrow(step, twice()), OnReference(Update, twice())));
}

TEST(DonationTest, AnInputThatIsStillToBeReadIsNotOverwritten) {
  const std::vector<ListFunction> functions = {
      [](const List& in) -> List { return {in[0] + transpose(in[0], 0, 1)}; },
      [](const List& in) -> List { return {in[0] - select(in[0], 0, 0)}; },
      [](const List& in) -> List { return {in[0] + 1, in[0]}; },
      [](const List& in) -> List { return {in[1] * 2, matmul(in[1], in[0])}; },
      [](const List& in) -> List { return {in[0] * 2, in[0] * 2 * in[0]}; },
      [](const List& in) -> List { return {slice_scatter(in[0], slice(in[0], 0, 0, 63), 0, 1)}; },
      [](const List& in) -> List { return {index_add(in[0], 0, 63 - arange(64), in[0])}; },
      [](const List& in) -> List {
        return {in[0] + 1, masked_select(in[0], in[1] > 0) * sum(in[0])};
      },
  };
  for (size_t i = 0; i < functions.size(); ++i) {
    EXPECT_TRUE(Agree(RunOrThrow(CompileList(functions[i], FreshState()), FreshState()),
                      OnReference(functions[i], FreshState())))
        << "function " << i;
  }
}

TEST(DonationTest, WritingPartOfATensorKeepsItsMemory) {
  const auto write = [](const List& in) -> List {
    return {slice_scatter(in[0], slice(in[1], 0, 0, 1), 0, 5, 6)};
  };
  List state = FreshState();
  const void* memory = state[0].data();
  const Executable executable = CompileList(write, FreshState());
  const List results = RunOrThrow(executable, std::move(state));
  EXPECT_EQ(results[0].data(), memory);
  EXPECT_TRUE(Agree(results, OnReference(write, FreshState()), 0));
}

TEST(DonationTest, ARunThatFailsItsChecksConsumesNothing) {
  const Executable step = CompileList(Update, FreshState());
  List state = FreshState();
  state[1] = Random({3});
  EXPECT_FALSE(step.Run(std::move(state)).ok());
  // NOLINTNEXTLINE(bugprone-use-after-move): that it is still there is the point.
  EXPECT_TRUE(Agree({state.at(0)}, {FreshState()[0]}, 0));
}

}  // namespace
}  // namespace isotrace
