// Ops that refuse some data say why, however they run.
#include <string>

#include "isotrace/tests/ops/paths.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

void ExpectRefusal(Tensor (*op)(const Tensor&), const Tensor& good, const Tensor& bad,
                   const std::string& message) {
  const ListFunction f = [op](In in) { return List{op(in[0])}; };
  EXPECT_FAILS(op(bad), message);
  const TraceOptions opened = {.mode = TraceMode::kSymbolic,
                               .decompositions = Decompositions::All()};
  const Program traced = TraceList(f, {good}, opened);
  const Executable compiled =
      ValueOrThrow(Compile(Verified(Program::Parse(traced.ToString(), traced.captures()))));
  EXPECT_ERROR(compiled.Run({bad}), message);
  EXPECT_TRUE(RunOrThrow(compiled, {good})[0].type().Is(op(good).type())) << message;
}

TEST(DataChecks, NameTheWeightsOfMultinomial) {
  const auto twice = [](const Tensor& x) { return multinomial(x, 2); };
  const auto replacing = [](const Tensor& x) { return multinomial(x, 5, true); };
  for (const float bad : {-1.0F, kNan, kInf}) {
    ExpectRefusal(twice, ones({3}), Floats({1, 1, bad}), "weights of multinomial must be finite");
    ExpectRefusal(replacing, ones({2}), Floats({bad, 2}), "weights of multinomial must be finite");
  }
  ExpectRefusal(twice, ones({3}), Floats({0, 1, 0}), "weights of multinomial has too few");
  ExpectRefusal(replacing, eye(2), Floats({0, 1, 0, 0}, {2, 2}),
                "weights of multinomial has too few");
}

TEST(DataChecks, NameTheOperandThatIsWrong) {
  using T = const Tensor&;
  const Tensor good = Ints({0, 2}), negative = Ints({0, -1}), large = Ints({0, 3});
  ExpectRefusal([](T x) { return bincount(x); }, good, negative, "cannot count a negative value");
  ExpectRefusal([](T x) { return repeat_interleave(x, x); }, good, negative,
                "the counts of repeat_interleave must not be negative");
  ExpectRefusal([](T x) { return repeat_interleave(x, x, 0, 2); }, good, large,
                "must add up to output_size");
  ExpectRefusal([](T x) { return masked_scatter(x, x >= 0, ones({1}, x.dtype())); }, negative, good,
                "fewer elements than the mask selects");
  for (const Tensor& bad : {negative, large}) {
    ExpectRefusal([](T x) { return one_hot(x, 3); }, good, bad, "each class of one_hot");
    ExpectRefusal([](T x) { return embedding_bag(eye(2), arange(2), x); }, good, bad,
                  "the offsets of embedding_bag");
  }
}

TEST(DataChecks, CheckAWholeBatchAtOnce) {
  const auto encode = [](In in) {
    return List{Vmap([](const Tensor& x) { return one_hot(x, 2); })(in[0])};
  };
  EXPECT_TRUE(Gives(encode, {Ints({1, 0})}, {Ints({0, 1, 1, 0}, {2, 2})}));
  EXPECT_FAILS(encode({Ints({1, 2})}), "each class of one_hot");
  EXPECT_EQ(OpNames(TraceList(encode, {Ints({1, 0})})).find("scan"), std::string::npos);
}

}  // namespace
}  // namespace isotrace
