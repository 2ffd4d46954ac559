#include "isotrace/cli/progress.h"

#include <chrono>
#include <sstream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/cli/commands.h"
#include "isotrace/cli/escape.h"
#include "isotrace/tests/cli/harness.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

constexpr char kErase[] = "\r\x1b[K";

// With no delay, each stage is drawn however quick it is.
cli::Terminal Screen(size_t columns = 80, std::chrono::hours delay = {}) {
  return {[columns] { return columns; }, delay};
}

std::string Shown(const Words& words, const cli::Terminal& terminal = Screen()) {
  std::ostringstream out, errors;
  cli::Main({words.begin(), words.end()}, out, errors, terminal);
  return errors.str();
}

TEST(Progress, RewritesOneLineForEachStageAndErasesIt) {
  EXPECT_THAT(Shown({"run", Lookup(), "--inputs", Inputs(Valid()), "--output", Out()}),
              AllOf(ContainsRegex("^\rloading: lookup.txt  [0-9]+ s.*\rloading: in.safetensors .*"
                                  "\rcompiling: .*\rfirst run: .*\rsaving: out.safetensors "),
                    EndsWith(kErase), Not(HasSubstr("\n"))));
}

TEST(Progress, GivesAPercentageForASavedProgram) {
  Isotrace({"convert", Accumulator(), "--output", TempPath("saved")});
  EXPECT_THAT(Shown({"show", TempPath("saved"), "--compiled"}),
              ContainsRegex("loading: saved  [0-9]+%.*compiling: saved  [0-9]+ s"));
}

TEST(Progress, IsErasedBeforeAnErrorOrANote) {
  const std::string erased = kErase;
  EXPECT_THAT(Shown({"run", Lookup(), "--output", Out()}),
              HasSubstr(erased + "isotrace: these inputs"));
  Named inputs = Valid();
  inputs["spare"] = Floats({1});
  EXPECT_THAT(Shown({"run", Lookup(), "--inputs", Inputs(inputs), "--output", Out()}),
              HasSubstr(erased + "isotrace: ignoring what is no input: spare\n"));
}

TEST(Progress, ShowsNothingForQuickWorkOrInTheBackground) {
  EXPECT_EQ(Shown({"show", Lookup()}, Screen(80, std::chrono::hours(1000))), "");
  EXPECT_EQ(Shown({"show", Lookup()}, Screen(0)), "");
}

TEST(Progress, StaysAwayOnceStopped) {
  std::ostringstream errors;
  cli::Progress progress(errors, Screen());
  progress.Stage("first run", "model");
  progress.Stop();
  progress.Stage("saving", "model");
  EXPECT_THAT(errors.str(),
              AllOf(HasSubstr("first run"), Not(HasSubstr("saving")), EndsWith(kErase)));
}

TEST(Progress, KeepsANamePlainAndWithinTheWidth) {
  const auto first_line = [](size_t columns) {
    const std::string text =
        Shown({"show", "folder/\n" + std::string(200, 'm') + ".pt2"}, Screen(columns));
    return text.substr(1, text.find("\x1b[K") - 1);
  };
  EXPECT_THAT(first_line(40), MatchesRegex(R"(loading: \\x0am+\.\.\.m+\.pt2  [0-9]+ s)"));
  for (size_t columns = 2; columns < 42; ++columns) EXPECT_LT(first_line(columns).size(), columns);
  EXPECT_EQ(cli::Shortened("\u6a21\u578b\u6587\u4ef6", 11), "\u6a21...\u4ef6");
}

}  // namespace
}  // namespace isotrace::exported
