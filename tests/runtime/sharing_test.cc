// Packed weights that several executables share, and unpacked ones that an executable lets go of.
#include <memory>
#include <optional>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

Program Layer(const Tensor& weight) {
  return TraceList([&](const List& x) { return List{linear(x[0], weight)}; }, {zeros({3, 256})});
}

const void* PackedBy(const Executable& executable) {
  ValueOrThrow(executable.Run({zeros({3, 256})}));
  return executable.PackedProgram().weight_table().packed.begin()->second.data();
}

TEST(Sharing, EqualWeightsArePackedIntoOneCopyThatOutlivesTheFirstHolder) {
  const Tensor weight = Random({256, 256}), x = Random({3, 256});
  std::optional<Executable> first = ValueOrThrow(Compile(Layer(weight)));
  const void* const packed = PackedBy(*first);
  const Executable second = ValueOrThrow(Compile(Layer(weight * 1)));
  EXPECT_EQ(PackedBy(second), packed);
  // No sample is likely to see this one element.
  const Tensor other = index_put(weight, {Ints({77}), Ints({133})}, Floats({5}));
  const Executable third = ValueOrThrow(Compile(Layer(other)));
  EXPECT_NE(PackedBy(third), packed);
  first.reset();
  EXPECT_TRUE(Agree(RunOrThrow(second, {x}), {linear(x, weight)}));
  EXPECT_TRUE(Agree(RunOrThrow(third, {x}), {linear(x, other)}));
}

TEST(Sharing, ASpilledExecutableHoldsNoneOfTheWeightsAndCanStillBeTraced) {
  const Tensor weight = Random({256, 256}), x = Random({3, 256}), expected = linear(x, weight);
  const Executable executable =
      ValueOrThrow(Compile(Layer(weight), {.spill_folder = testing::TempDir()}));
  EXPECT_NE(executable.program().captures()[0].data(), weight.data());
  EXPECT_TRUE(Agree(RunOrThrow(executable, {x}), {expected}));
  const Program traced = TraceList([&](const List& in) { return RunOrThrow(executable, in); }, {x});
  EXPECT_TRUE(Agree(traced.Call({x}), {expected}));

  Tensor alone = Random({256, 256});
  const Executable without =
      ValueOrThrow(Compile(Layer(alone), {.spill_folder = testing::TempDir()}));
  EXPECT_TRUE(alone.IsSoleOwner());
  EXPECT_ERROR(Compile(Layer(weight), {.spill_folder = "/no/such/folder"}),
               "cannot spill weights to /no/such/folder");
}

}  // namespace
}  // namespace isotrace
