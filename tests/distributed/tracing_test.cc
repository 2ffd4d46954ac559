#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/distributed/data_parallel.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;

// This process is alone, so running a collective of this group throws.
const ProcessGroup kPair = ProcessGroup::Of({0, 1});

Tensor Each(const Tensor& x) {
  return broadcast(
      all_to_all(reduce_scatter(all_gather(all_reduce(x, "max", kPair), kPair), "sum", kPair),
                 kPair),
      1, kPair);
}

TEST(Collectives, TraceInEveryModeWithoutCommunicating) {
  EXPECT_THAT([] { Each(Sample({4})); },
              ThrowsMessage<Error>(HasSubstr("start the program with mpirun")));
  for (const TraceMode mode : kTraceModes) {
    EXPECT_EQ(OpNames(Traced({mode}, Each, Sample({4}))),
              "iso::all_reduce iso::all_gather iso::reduce_scatter iso::all_to_all iso::broadcast");
    const auto branches = [](const Tensor& x) { return Cond(full({}, true), Each, Each, x); };
    EXPECT_EQ(OpNames(Traced({mode}, branches, Sample({4}))), "full cond getitem");
  }
}

TEST(Collectives, InAnInnerTraceLeaveNoMark) {
  for (const TraceMode outer : kTraceModes) {
    for (const TraceMode inner : kTraceModes) {
      const auto f = [&](const Tensor& x, bool nests) {
        if (nests)
          Traced({inner}, DataParallel(Grad([](const Tensor& v) { return sum(Each(v)); }), {kPair}),
                 x);
        return sin(x);
      };
      EXPECT_EQ(Traced({outer}, f, Sample({4}), true).ToString(),
                Traced({outer}, f, Sample({4}), false).ToString());
    }
  }
}

TEST(Collectives, AreSaved) {
  const Program program = Traced({TraceMode::kSymbolic}, Each, Sample({4}));
  ThrowIfError(Save(exported::TempPath("saved"), program));
  EXPECT_EQ(Verified(Load(exported::TempPath("saved"))).ToString(), program.ToString());
}

TEST(Collectives, CheckTheirOperands) {
  EXPECT_THAT([] { reduce_scatter(Sample({3}), "sum", kPair); },
              ThrowsMessage<Error>(HasSubstr("2 ranks do not divide 3 rows")));
  EXPECT_THAT([] { all_reduce(Sample({3}), "median"); },
              ThrowsMessage<Error>(HasSubstr("not 'median'")));
  EXPECT_THAT([] { broadcast(Sample({3}), 1); }, ThrowsMessage<Error>(HasSubstr("has no rank 1")));
  EXPECT_THAT([] { all_gather(Sample({3}), {"world", 2}); },
              ThrowsMessage<Error>(HasSubstr("for a group of 2")));
}

TEST(DataParallel, SendsABucketBeforeTheBackwardPassIsOver) {
  const auto loss = [](const std::vector<Tensor>& w) {
    return sum(matmul(tanh(matmul(ones({4, 4}), w[0])), w[1]));
  };
  const Program step = Traced({}, DataParallel(Grad(loss), {kPair, 64}),
                              std::vector{Sample({4, 4}), Sample({4, 4})});
  EXPECT_THAT(OpNames(step),
              ContainsRegex(
                  "all_reduce_start.* matmul.*all_reduce_start.*all_reduce_wait.*all_reduce_wait"));
}

TEST(Pt2, HasFunctionalCollectives) {
  using namespace exported;
  Module m;
  const std::string sent = m.Call("torch.ops._c10d_functional.all_reduce.default",
                                  {{"input", m.Input("x", F32({2}))},
                                   {"reduce_op", Literal("string", R"("avg")")},
                                   {"group_name", Literal("string", R"("3")")}},
                                  "sent", F32({2}));
  m.Return({m.Call("torch.ops._c10d_functional.wait_tensor.default", {{"tensor", sent}}, "y",
                   F32({2}))});
  const Program program = Verified(LoadPt2(m.Save()));
  EXPECT_THAT([&] { program.Call({Sample({2})}); },
              ThrowsMessage<Error>(HasSubstr("--group pytorch:3=RANKS")));
  NameGroup("pytorch:3", ProcessGroup::World());
  EXPECT_TRUE(Near(program.Call({Sample({2})}), {Sample({2})}));
}

}  // namespace
}  // namespace isotrace
