// Properties of random programs.
#include <random>

#include "isotrace/tests/support/random_program.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace {
namespace {

std::vector<Tensor> RandomInputs(std::mt19937& random) {
  const auto size = [&] { return random() % 5; };
  const Shape first = {size(), size()};
  return {Sample(first, random()),
          Sample(random() % 2 == 0 ? first : Shape{size(), size()}, random())};
}

template <typename F>
absl::StatusOr<std::vector<Tensor>> Seeded(const F& run) {
  manual_seed(1);
  return Catch(run);
}

TEST(RandomPrograms, ReplayedAtOtherSizesEqualEagerOrFailAGuard) {
  int equal = 0, guarded = 0;
  for (uint32_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    std::mt19937 random(seed);
    const RandomProgram function{.seed = seed, .steps = 6, .risky = true};
    const std::vector<Tensor> example = RandomInputs(random);
    if (!Seeded([&] { return function(example[0], example[1]); }).ok()) continue;
    const absl::StatusOr<Program> traced =
        Trace({.mode = TraceMode::kSymbolic}, function, example[0], example[1]);
    ASSERT_EQ(traced.status(), absl::OkStatus());
    const Program program = Verified(traced),
                  opened = Verified(Decompose(program, Decompositions::All()));

    for (int trial = 0; trial < 8; ++trial) {
      const std::vector<Tensor> inputs = trial == 0 ? example : RandomInputs(random);
      const auto eager = Seeded([&] { return function(inputs[0], inputs[1]); });
      const auto replayed =
          Seeded([&] { return (trial % 2 == 0 ? program : opened).Call(inputs); });
      if (replayed.ok()) {
        ASSERT_EQ(eager.status(), absl::OkStatus()) << program;
        ASSERT_TRUE(Near(*replayed, *eager, 0)) << program;
        equal += trial > 0;
      } else {
        ASSERT_TRUE(absl::IsFailedPrecondition(replayed.status())) << replayed.status() << "\n"
                                                                   << program;
        ASSERT_GT(trial, 0) << replayed.status() << "\n" << program;
        ++guarded;
      }
    }
  }
  EXPECT_GT(equal, 800);
  EXPECT_GT(guarded, 200);
}

TEST(RandomPrograms, PrintAndParseBack) {
  const std::vector<Tensor> inputs = {Sample({3, 2}, 1), Sample({2, 4}, 2)};
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const RandomProgram function{.seed = seed};
    const Program program = Traced({.mode = kTraceModes[seed % 3]}, function, inputs[0], inputs[1]);
    const absl::StatusOr<Program> parsed = Program::Parse(program.ToString(), program.captures());
    ASSERT_EQ(parsed.status(), absl::OkStatus()) << program;
    ASSERT_EQ(parsed->ToString(), program.ToString());
    ASSERT_EQ(parsed->ToTable(), program.ToTable());
    ASSERT_TRUE(Near(*Seeded([&] { return parsed->Call(inputs); }),
                     *Seeded([&] { return function(inputs[0], inputs[1]); }), 0));
  }
}

}  // namespace
}  // namespace isotrace
