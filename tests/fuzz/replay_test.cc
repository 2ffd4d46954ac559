// Runs the fuzz targets with no fuzzer: on what they once found, and on seeds with a few changes.
#include <filesystem>
#include <random>
#include <string>

#include "absl/strings/escaping.h"
#include "gtest/gtest.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/fuzz/exercise.h"
#include "isotrace/tests/fuzz/targets.h"

namespace isotrace::fuzz {
namespace {

bool Accepts(const Target& target, const std::string& input) {
  try {
    return target.run(input);
  } catch (const Finding& finding) {
    ADD_FAILURE() << finding.message << "\nfor " << absl::CHexEscape(input);
    return false;
  }
}

class FuzzTarget : public testing::TestWithParam<size_t> {
 protected:
  const Target& target_ = Targets()[GetParam()];
};

TEST_P(FuzzTarget, AcceptsItsSeedsAndSomeOfTheirMutations) {
  const std::vector<std::string> seeds = Seeds(target_.name);
  for (const std::string& seed : seeds) EXPECT_TRUE(Accepts(target_, seed)) << seed;
  std::mt19937 random(1);
  constexpr int kTrials = 200;
  int accepted = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::string& seed = seeds[random() % seeds.size()];
    const std::string changed = target_.mutate(seed, random);
    accepted += changed != seed && Accepts(target_, changed);
  }
  // Otherwise the fuzzer would never get past the syntax, or never meet an error.
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kTrials);
}

INSTANTIATE_TEST_SUITE_P(Each, FuzzTarget, testing::Range<size_t>(0, Targets().size()),
                         [](const auto& info) { return std::string(Targets()[info.param].name); });

TEST(Found, InputsAreHandled) {
  int inputs = 0;
  for (const Target& target : Targets()) {
    std::error_code none;
    const auto folder = std::filesystem::path("tests/fuzz/found") / target.name;
    for (const auto& file : std::filesystem::directory_iterator(folder, none)) {
      SCOPED_TRACE(file.path().string());
      Accepts(target, exported::ReadFile(file.path()));
      ++inputs;
    }
  }
  EXPECT_GT(inputs, 0);
}

}  // namespace
}  // namespace isotrace::fuzz
