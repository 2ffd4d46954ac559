// Each rank works out every rank's tensor too, and so what a collective must give.
#include <functional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/distributed/data_parallel.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

Tensor Mine(const Tensor& all) { return select(all, 0, WorldRank()); }
Tensor ForAll(const Tensor& x) { return stack(std::vector(WorldSize(), x)); }

struct Case {
  std::string name;
  Function collective;
  // The same, from and to all the ranks' tensors stacked.
  Function model;
};

std::vector<Case> Cases() {
  const int64_t size = WorldSize();
  const auto cut = [size](const Tensor& x) { return unflatten(x, 0, {size, -1}); };
  std::vector<Case> cases = {
      {"gather", [](const Tensor& x) { return all_gather(x); },
       [](const Tensor& x) { return ForAll(flatten(x, 0, 1)); }},
      {"broadcast", [size](const Tensor& x) { return broadcast(x, size - 1); },
       [](const Tensor& x) { return ForAll(select(x, 0, -1)); }},
      {"all_to_all", [](const Tensor& x) { return all_to_all(x); },
       [size](const Tensor& x) {
         return flatten(transpose(unflatten(x, 1, {size, -1}), 0, 1), 1, 2);
       }}};
  for (const auto& [name, reduce] : std::vector<std::pair<std::string, Function>>{
           {"sum", [](const Tensor& x) { return sum(x, 0); }},
           {"mean", [](const Tensor& x) { return mean(x, 0); }},
           {"prod", [](const Tensor& x) { return prod(x, 0); }},
           {"max", [](const Tensor& x) { return amax(x, 0); }},
           {"min", [](const Tensor& x) { return amin(x, 0); }}}) {
    cases.push_back({name, [=](const Tensor& x) { return all_reduce(x, name); },
                     [=](const Tensor& x) { return ForAll(reduce(x)); }});
    cases.push_back({"scatter " + name, [=](const Tensor& x) { return reduce_scatter(x, name); },
                     [=](const Tensor& x) { return cut(reduce(x)); }});
  }
  return cases;
}

// With ties and zeros.
Tensor Everyones(uint32_t seed = 0) {
  return round(Sample({WorldSize(), 2 * WorldSize(), 5}, seed) * 3) / 2;
}

TEST(Ranks, CollectivesAgreeWithTheirModels) {
  const Tensor x = Everyones(), t = Everyones(1);
  for (const auto& [name, collective, model] : Cases()) {
    SCOPED_TRACE(name);
    EXPECT_TRUE(Near(collective(Mine(x)), Mine(model(x))));
    EXPECT_TRUE(Near(Jit(collective)(Mine(x)), Mine(model(x))));
    EXPECT_TRUE(
        Near(Vmap(collective)(stack({Mine(x), Mine(t)})), stack({Mine(model(x)), Mine(model(t))})));
    EXPECT_TRUE(Near(Jvp(collective, Mine(x), Mine(t)).second, Mine(Jvp(model, x, t).second)));
    const Tensor weights = Sample(model(x).shape(), 2);
    const auto ours =
        Grad([&](const Tensor& v) { return sum(sin(collective(v)) * Mine(weights)); });
    EXPECT_TRUE(Near(Jit(ours)(Mine(x)),
                     Mine(Grad([&](const Tensor& v) { return sum(sin(model(v)) * weights); })(x)),
                     1e-5));
  }
}

TEST(Ranks, AnyDTypeAndSize) {
  for (const DType dtype : {DType::kBool, DType::kInt8, DType::kBFloat16, DType::kFloat64}) {
    for (const int64_t size : {0, 1, 100'001}) {
      const Tensor all = to(Sample({WorldSize(), size}) > 0, dtype);
      EXPECT_TRUE(Near(all_reduce(Mine(all)), to(sum(all, 0), dtype)));
      EXPECT_TRUE(Near(all_gather(Mine(all)), flatten(all)));
    }
  }
}

TEST(Ranks, GroupsHaveTheirOwnOrder) {
  std::vector<int64_t> ranks;
  for (int64_t rank = WorldSize(); rank-- > 0;) {
    if (rank / 2 == WorldRank() / 2) ranks.push_back(rank);
  }
  EXPECT_TRUE(Near(all_gather(Ints({WorldRank()}), ProcessGroup::Of(ranks)), Ints(ranks)));
}

// Were one dropped or merged on a rank that ignores its result, the ranks would disagree.
TEST(Ranks, NoPassDropsOrMergesOne) {
  const auto f = [](const Tensor& x) {
    const Tensor a = all_reduce(ones({2})), b = all_reduce(ones({2}));
    const Tensor c =
        Scan([](const Tensor& carry, const Tensor&) { return std::pair(all_reduce(carry), carry); },
             x, arange(2))
            .first;
    return WorldRank() == 0 ? a + b + c : x;
  };
  EXPECT_TRUE(Near(Jit(f)(ones({2})),
                   full({2}, WorldRank() == 0 ? 1.0 * WorldSize() * (2 + WorldSize()) : 1.0)));
}

TEST(Ranks, DataParallelIsTheJoinedBatch) {
  const auto loss = [](const std::vector<Tensor>& w, const Tensor& x) {
    return mean(square(matmul(tanh(matmul(x, w[0])), w[1])));
  };
  const std::vector<Tensor> w = {Sample({5, 7}, 1), Sample({7, 3}, 2), Sample({2}, 3)};
  const Tensor all = Everyones();
  const FlatTree expected = Flatten(ValueAndGrad(loss)(w, flatten(all, 0, 1)));
  for (const size_t bucket_bytes : {1, 1 << 20}) {
    const auto step = DataParallel(ValueAndGrad(loss), {.bucket_bytes = bucket_bytes});
    EXPECT_TRUE(Near(Flatten(step(w, Mine(all))).leaves, expected.leaves, 1e-5));
    EXPECT_TRUE(Near(Flatten(Jit(step)(w, Mine(all))).leaves, expected.leaves, 1e-5));
  }
}

TEST(Ranks, TransformsReachThroughDataParallel) {
  const Tensor all = Everyones(), w = Sample({5});
  const auto f = [](const Tensor& v, const Tensor& x) {
    return std::pair(mean(sin(x * v)), sum(x));
  };
  const auto ours = [&](const Tensor& v) { return DataParallel(f)(v, Mine(all)).first; };
  const auto whole = [&](const Tensor& v) { return f(v, all).first; };
  // Each rank has its own copy of `w`.
  EXPECT_TRUE(Near(all_reduce(Grad(ours)(w), "mean"), Grad(whole)(w)));
  EXPECT_TRUE(Near(Jvp(ours, w, w).second, Jvp(whole, w, w).second));
  EXPECT_TRUE(Near(Vmap(ours)(stack({w, -w})), Vmap(whole)(stack({w, -w}))));
}

TEST(Ranks, EachDrawsItsOwnNumbersFromOneSeed) {
  const auto draw = Jit(DataParallel([] { return randint(0, int64_t{1} << 40, {1}); }));
  manual_seed(7);
  const Tensor first = all_gather(draw());
  EXPECT_EQ(std::get<0>(unique(first)).size(0).value(), WorldSize());
  manual_seed(7);
  EXPECT_TRUE(Near(all_gather(draw()), first));
}

}  // namespace
}  // namespace isotrace
