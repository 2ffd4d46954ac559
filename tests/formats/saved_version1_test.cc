// The files in version1/ stand for what users have saved. They are never written again: if a test
// here fails, it is the code that must change.
#include <cstdint>
#include <fstream>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/formats/saved_programs.h"

namespace isotrace {
namespace {

TEST(SavedVersion1, TheFileGivesItsResults) {
  ModelState state;
  const Program program = Verified(Load("tests/formats/version1/program.safetensors", &state));
  EXPECT_EQ(state.changed_inputs, std::vector<std::string>{"cache"});
  EXPECT_EQ(program.graph().Find("linear")->scope(), "encoder/größe");
  EXPECT_TRUE(program.captures()[0].Is(program.captures()[1]));

  using Named = std::map<std::string, Tensor>;
  using Own = std::tuple<std::vector<Tensor>, std::vector<Tensor>, SymInt>;
  const auto run = [&](const Tensor& x) {
    const auto constants = std::tuple(true, -5, 0.1, -std::numeric_limits<double>::infinity(),
                                      "\"é\"\n", std::optional<Tensor>());
    return program.Invoke<std::tuple<Own, Named, Named>>(x, SymInt(2), constants, Floats({10, 20}),
                                                         state.buffers);
  };
  const auto [own, buffers, changed] = run(Floats({1, 2, 3, 4, 5, 6}, {3, 2}));
  const auto& [computed, weights, size] = own;
  EXPECT_EQ(Bits(computed), Bits({
                                Floats({2, 8, 6, 20, 10, 32}, {3, 2}),
                                Floats({24}, {}),
                                Floats({1, 2, 4, 6, 9, 12}, {3, 2}),
                                Floats({5, 6}),
                                Floats({0, 1, 1, 2, 2, 2.5}, {3, 2}),
                                Tensor::FromVector<int32_t>({1, 2, 3, 4, 5, 6}),
                                Tensor::FromVector<bool>({true, true}),
                                Floats({}, {0, 2}),
                                Floats({10, 20}),
                            }));
  EXPECT_EQ(Bits(weights), Bits(EveryDType({{3}})));
  EXPECT_EQ(size.value(), 8);
  EXPECT_EQ(Bits({buffers.at("count")}), Bits({Floats({4}, {})}));
  EXPECT_EQ(Bits({changed.at("cache")}), Bits({Floats({19, 32})}));

  EXPECT_FAILS(run(Sample({4, 2})), "batch");
  EXPECT_FAILS(run(Sample({65, 2})), "batch");
}

// A saved graph names ops and their parameters. A new op needs no line in the list.
TEST(SavedVersion1, EveryOpKeepsItsSchema) {
  std::ifstream list("tests/formats/version1/schemas.txt");
  int count = 0;
  for (std::string schema; std::getline(list, schema); ++count) {
    const Op* op = Op::Find(schema.substr(0, schema.find('(')));
    EXPECT_EQ(op != nullptr ? op->schema() : "no op", schema);
  }
  EXPECT_GT(count, 100);
}

// A program may have taken any other name for an op of its own.
TEST(SavedVersion1, EveryLaterOpIsInOurNamespace) {
  const std::string schemas = "\n" + exported::ReadFile("tests/formats/version1/schemas.txt");
  for (const Op* op : Op::All()) {
    EXPECT_TRUE(op->name().starts_with("iso::") ||
                schemas.find("\n" + op->name() + "(") != std::string::npos)
        << op->name();
  }
}

}  // namespace
}  // namespace isotrace
