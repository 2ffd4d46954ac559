#include <string>

#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"
#include "isotrace/ir/passes.h"
#include "isotrace/runtime/passes/passes.h"

namespace isotrace::runtime {
namespace {

constexpr const char* kUnchanged = "unchanged";

// What becomes of `calls`, which may use the inputs below, without the types.
std::string Simplified(const std::string& calls) {
  Graph graph = ValueOrThrow(ParseGraph(R"(graph {
    input x: f32[4, 8]
    input y: f32[4, 8]
    input b: f32[8]
    input u: f32[2, 4, 8]
    input i: i64[4, 8])" + calls + "\n}"));
  if (!ValueOrThrow(PassPipeline().Add("simplify", Simplify).Run(graph))) return kUnchanged;
  EliminateDeadCode(graph);
  std::string text;
  for (const std::string_view line : absl::StrSplit(graph.ToString(), '\n')) {
    if (!line.starts_with("  ") || line.starts_with("  input")) continue;
    absl::StrAppend(&text, "\n  ", line.substr(0, line.find(" : ")));
  }
  return text;
}

TEST(SimplifyTest, DropsIdentitiesAndViewsThatCancel) {
  EXPECT_EQ(Simplified(R"(
    a = detach(x)
    c = to(a, f32)
    d = mul(1, c)
    e = reshape(d, [32])
    f = reshape(e, [4, -1])
    g = permute(f, [1, 0])
    h = permute(g, [-1, -2])
    k = slice(h, 0, 0, 99, 1)
    return (k))"),
            "\n    return (x)");
}

TEST(SimplifyTest, KeepsWhatOnlyLooksLikeAnIdentity) {
  EXPECT_EQ(Simplified(R"(
    promotes = mul(i, 1.0)
    divides = div(i, 1)
    inverts = div(1, x)
    clears_negative_zero = add(x, 0)
    return (promotes, divides, inverts, clears_negative_zero))"),
            kUnchanged);
}

TEST(SimplifyTest, TakesViewsOutOfAMeanAndItsBroadcast) {
  EXPECT_EQ(Simplified(R"(
    s = sum(x, [1], false)
    m = div(s, 8)
    r = reshape(m, [4, 1])
    e = expand(r, [4, 8])
    d = sub(x, e)
    return (d))"),
            R"(
    sum = sum(x, [1], true)
    div = div(sum, 8)
    sub = sub(x, div)
    return (sub))");
}

TEST(SimplifyTest, ComputesBeforeExpanding) {
  EXPECT_EQ(Simplified(R"(
    f = full([4, 8], 0.5, dtype=f32)
    e = expand(b, [4, 8])
    p = mul(e, f)
    return (p))"),
            R"(
    mul_1 = mul(b, 0.5)
    expand = expand(mul_1, [4, 8])
    return (expand))");
}

TEST(SimplifyTest, TransposesTheOperandsOfAProduct) {
  EXPECT_EQ(Simplified(R"(
    t = permute(x, [1, 0])
    m = matmul(t, y)
    r = permute(m, [1, 0])
    return (r))"),
            R"(
    permute = permute(y, [1, 0])
    matmul = matmul(permute, x)
    return (matmul))");
}

TEST(SimplifyTest, SumsABatchInsideTheProduct) {
  EXPECT_EQ(Simplified(R"(
    t = permute(u, [0, 2, 1])
    m = matmul(t, u)
    s = sum(m, [0], false)
    return (s))"),
            R"(
    reshape = reshape(u, [8, 8])
    permute_2 = permute(reshape, [1, 0])
    reshape_1 = reshape(u, [8, 8])
    matmul = matmul(permute_2, reshape_1)
    return (matmul))");
}

TEST(SimplifyTest, NeverComputesAProductTwiceOrSumsOtherDimensions) {
  EXPECT_EQ(Simplified(R"(
    t = permute(u, [0, 2, 1])
    m = matmul(t, u)
    r = permute(m, [0, 2, 1])
    s = sum(m, [0], false)
    k = matmul(t, u)
    rows = sum(k, [0, 1], false)
    l = matmul(t, x)
    shared = sum(l, [0], false)
    return (r, s, rows, shared))"),
            kUnchanged);
}

TEST(SimplifyTest, MasksAndSumsAPooledGradientBeforeSpreadingIt) {
  EXPECT_EQ(Simplified(R"(
    g = slice(u, 2, 0, 4, 1)
    spread = max_pool_backward(g, u, [2], [2], [0])
    off = le(u, 0)
    masked = where(off, 0, spread)
    s = sum(masked, [0, 2], false)
    return (masked, s))"),
            R"(
    g = slice(u, 2, 0, 4, 1)
    max_pool = max_pool(u, [2], [2], [0])
    le = le(max_pool, 0)
    where = where(le, 0, g)
    max_pool_backward = max_pool_backward(where, u, [2], [2], [0])
    sum = sum(where, [0, 2], false)
    return (max_pool_backward, sum))");
}

TEST(SimplifyTest, LeavesOtherMasksAndSumsOfAPooledGradient) {
  for (const char* use :
       {"off = le(u, 0)\n r = where(off, 1, spread)", "off = le(u, b)\n r = where(off, 0, spread)",
        "e = exp(u)\n off = le(e, 2)\n r = where(off, 0, spread)",
        "r = sum(spread, [0, 1], false)"}) {
    EXPECT_EQ(Simplified(absl::StrCat(R"(
      g = slice(u, 2, 0, 4, 1)
      spread = max_pool_backward(g, u, [2], [2], [0])
      )",
                                      use, "\n return (r)")),
              kUnchanged)
        << use;
  }
}

}  // namespace
}  // namespace isotrace::runtime
