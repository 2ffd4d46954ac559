// Compiled Scan and While, whose bodies run on bare addresses.
#include <algorithm>

#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using X = const List&;

TEST(LoopsTest, CarriesMayStaySwapRepeatOrChangeInPlace) {
  const Tensor constant = Random({5, 7});
  for (const bool reverse : {false, true}) {
    const ListFunction scan = [&](X in) {
      const auto body = [&](X c, const Tensor& row) {
        const Tensor next = tanh(c[0] + row);
        return std::pair(List{next, c[2], c[1], c[3], next, in[0], constant, c[7] * c[0], row},
                         List{next, c[0], row, constant, sum(c[1] + c[4] + c[5] + c[6] + c[8])});
      };
      List first(9, in[0]);
      first[1] = first[3] = in[0] * 2;
      auto [last, rows] = Scan(body, first, in[1], {.reverse = reverse});
      last.insert(last.end(), rows.begin(), rows.end());
      last.push_back(in[0] + 0);
      return last;
    };
    for (const int64_t length : {0, 1, 2, 3, 6})
      EXPECT_TRUE(BothPathsAgree(scan, {Random({5, 7}), Random({length, 5, 7})})) << length;
  }
}

TEST(LoopsTest, WhatDoesNotChangeIsComputedOnceForEachRun) {
  const ListFunction loop = [](X in) {
    const auto goes_on = [&](X c) { return c[0] < amax(in[3]); };
    const auto body = [&](X c) -> List {
      // The table starts the same on each turn, but is then updated.
      const Tensor table = index_add(sin(in[1]), 0, in[3], slice(c[1], 0, 0, 2));
      return {c[0] + 1, tanh(matmul(cos(c[1]), softmax(in[2], 0)) + table)};
    };
    return While(goes_on, body, List{zeros({}, DType::kInt64), in[0]});
  };
  const auto inputs = [](int64_t turns) -> List {
    return {Random({9, 9}), Random({9, 9}), Random({9, 9}), arange(2) * turns};
  };
  const Executable executable = CompileList(loop, inputs(1));
  for (const int64_t turns : {5, 0, 1, 4}) {
    const List given = inputs(turns);
    EXPECT_TRUE(Agree(RunOrThrow(executable, given), OnReference(loop, given), 1e-5));
    const std::vector<StepProfile> steps = ValueOrThrow(executable.Profile(given));
    const auto runs = [&](const char* call) {
      return std::ranges::count_if(
          steps, [&](const StepProfile& step) { return absl::StrContains(step.calls, call); });
    };
    EXPECT_EQ(runs("exp"), std::min<int64_t>(turns, 1));
    EXPECT_EQ(runs("cos"), turns);
  }
}

TEST(LoopsTest, ABadIndexOnALaterTurnIsAnError) {
  const ListFunction look_up = [](X in) -> List {
    const auto body = [&](const Tensor& total, const Tensor& index) {
      return std::pair(total + index_select(in[0], 0, index), total);
    };
    return {Scan(body, zeros({1}), in[1]).first};
  };
  const List inputs = {Random({3}), unsqueeze(arange(4), 1)};
  EXPECT_THAT(CompileList(look_up, inputs).Run(inputs).status().message(),
              testing::HasSubstr("index 3 is out of range"));
}

}  // namespace
}  // namespace isotrace
