// What streams and absl::StrCat make of the public types.
#include <sstream>

#include "isotrace/tests/support/tensors.h"

namespace isotrace {
namespace {

template <typename T>
std::string Printed(const T& value) {
  std::ostringstream out;
  out << value;
  EXPECT_EQ(out.str(), absl::StrCat(value));
  return out.str();
}

TEST(Printing, TensorsHaveARowToALine) {
  EXPECT_EQ(Printed(Floats({2.5}, {})), "f32[] 2.5");
  EXPECT_EQ(Printed(Ints({1, -20}) > 0), "bool[2] {true, false}");
  EXPECT_EQ(Printed(Floats({1, -2.5, 30, 4}, {2, 2})), "f32[2, 2]\n{{   1, -2.5},\n {  30,    4}}");
  EXPECT_EQ(Printed(Ints({1, 2, 3, 4}, {2, 1, 2})), "i64[2, 1, 2]\n{{{1, 2}},\n\n {{3, 4}}}");
  EXPECT_EQ(Printed(zeros({1'000'000, 0})), "f32[1000000, 0] {}");
  EXPECT_EQ(Printed(Tensor::Fake(DType::kFloat16, {2})), "f16[2]");
  EXPECT_EQ(Printed(Tensor()), "none");
}

TEST(Printing, LargeTensorsShowTheirEnds) {
  EXPECT_EQ(Printed(reshape(arange(1000), {2, 500})),
            "i64[2, 500]\n"
            "{{  0,   1,   2, ..., 497, 498, 499},\n"
            " {500, 501, 502, ..., 997, 998, 999}}");
  EXPECT_LT(Printed(zeros(Shape(18, 2))).size(), 100'000);
}

TEST(Printing, SizesProgramsAndErrors) {
  const SymInt n = Symbol("n", {1, 8});
  EXPECT_EQ(Printed(Shape{2, n * 2}), "[2, 2*n]");
  EXPECT_EQ(Printed(n >= 4) + Printed(n.range()) + Printed(DType::kBFloat16), "n >= 4[1, 8]bf16");
  EXPECT_EQ(Printed(Scalar(2.0)) + Printed(Attr("a\n")), "2.0\"a\\n\"");
  const Program program = Traced({.names = {"x"}}, [](const Tensor& x) { return -x; }, Sample({2}));
  EXPECT_EQ(Printed(program),
            "graph {\n  input x: f32[2]\n  neg = neg(x) : f32[2]\n  return (neg)\n}\n");
  EXPECT_EQ(Printed(program.graph()), Printed(program));
  EXPECT_EQ(Printed(*program.graph().Find("neg")), "neg = neg(x) : f32[2]");
  EXPECT_EQ(Printed(program.argument_structure()), "[*]");
  EXPECT_EQ(Printed(Error(absl::NotFoundError("no file"))), "NOT_FOUND: no file");
}

}  // namespace
}  // namespace isotrace
