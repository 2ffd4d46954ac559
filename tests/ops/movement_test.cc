// Ops that move and pick elements, against values worked out by hand.
#include "isotrace/tests/ops/paths.h"

namespace isotrace {
namespace {

Shape Lengths(const List& parts) {
  Shape lengths;
  for (const Tensor& part : parts) lengths.push_back(part.size(0));
  return lengths;
}

TEST(Movement, PartsMayBeUnevenOrFewer) {
  EXPECT_EQ(Lengths(chunk(arange(7), 3)), Shape({3, 3, 1}));
  EXPECT_EQ(Lengths(chunk(arange(4), 3)), Shape({2, 2}));
  EXPECT_EQ(Lengths(chunk(arange(0), 3)), Shape({0, 0, 0}));
  EXPECT_EQ(Lengths(split(arange(5), 2)), Shape({2, 2, 1}));
  EXPECT_EQ(Lengths(split(arange(0), 2)), Shape{0});
  EXPECT_TRUE(Gives([](In in) { return unbind(in[0], -1); }, {Counting({2, 2})},
                    {Ints({0, 2}), Ints({1, 3})}));
  EXPECT_FAILS(split(arange(5), 0), "must be positive");
  EXPECT_FAILS(chunk(arange(0), kGreatest), "too many");
}

TEST(Movement, OnlyTheNumberOfPartsIsGuarded) {
  const auto thirds = [](In in) { return chunk(in[0], 3); };
  EXPECT_TRUE(ServesSizes(thirds, {{arange(6)}, {arange(7)}, {arange(3)}, {arange(0)}}));
  const Program program = TraceList(thirds, {arange(6)}, {.mode = TraceMode::kSymbolic});
  EXPECT_FAILS(program.Call({arange(4)}), "guard");
  EXPECT_TRUE(ServesSizes([](In in) { return split(in[0], 4); }, {{arange(8)}, {arange(5)}}));
}

TEST(Movement, Rearranging) {
  EXPECT_EQ(movedim(zeros({2, 3, 4, 5}), {0, -1}, {2, 0}).shape(), Shape({5, 3, 2, 4}));
  EXPECT_EQ(squeeze(zeros({1, 2, 1, 1}), {0, 1, -1}).shape(), Shape({2, 1}));
  EXPECT_EQ(squeeze(zeros({1, 2, 1})).shape(), Shape{2});
  EXPECT_EQ(squeeze(zeros({1}), {}).shape(), Shape{1});
  const auto all = [](In in) {
    const Tensor& x = in[0];
    return List{roll(x, {1}), roll(x, {-4, 1}, {1, 0}), repeat(select(x, 1, 0), {2, 2}),
                tile(narrow(x, 1, 1, 1), {2}), constant_pad_nd(x, {2, -4}, 9)};
  };
  EXPECT_TRUE(Gives(
      all, {Counting({2, 3})},
      {Ints({5, 0, 1, 2, 3, 4}, {2, 3}), Ints({4, 5, 3, 1, 2, 0}, {2, 3}),
       Ints({0, 3, 0, 3, 0, 3, 0, 3}, {2, 4}), Ints({1, 1, 4, 4}, {2, 2}), Ints({9, 9}, {2, 1})}));
  EXPECT_TRUE(Gives([](In in) { return meshgrid(in, "xy"); }, {arange(3), arange(2)},
                    {Ints({0, 1, 2, 0, 1, 2}, {2, 3}), Ints({0, 0, 0, 1, 1, 1}, {2, 3})}));
  EXPECT_FAILS(movedim(zeros({2, 3}), {0, 1}, {0, 0}), "given twice");
  EXPECT_FAILS(roll(zeros({2, 3}), {1, 1}), "one shift for each dimension");
  EXPECT_FAILS(repeat(zeros({0}), {-1}), "negative size");
}

TEST(Movement, CatPassesOverAnEmptyVectorButNotItsDtype) {
  EXPECT_TRUE(Gives([](In in) { return List{cat({zeros({0}), in[0]}, -2)}; }, {Counting({1, 2})},
                    {Floats({0, 1}, {1, 2})}));
  EXPECT_EQ(cat({zeros({0}), zeros({0})}, 3).shape(), Shape{0});
}

TEST(Movement, RepeatInterleave) {
  const auto all = [](In in) {
    return List{repeat_interleave(in[0], 2), repeat_interleave(in[0], in[1]),
                repeat_interleave(in[0], in[1], 0, 3), repeat_interleave(in[0], Ints({0}))};
  };
  EXPECT_TRUE(Gives(all, {Ints({5, 6, 7, 8}), Ints({0, 2, 1, 0})},
                    {Ints({5, 5, 6, 6, 7, 7, 8, 8}), Ints({6, 6, 7}), Ints({6, 6, 7}), Ints({})}));
  EXPECT_FAILS(repeat_interleave(Ints({5, 6}), Ints({3, -1})), "must not be negative");
  EXPECT_FAILS(repeat_interleave(Ints({5, 6}), Ints({1, 1}), 0, 3), "add up to output_size");
}

TEST(Slicing, WindowsStridesAndDiagonals) {
  const auto all = [](In in) {
    const Tensor& x = in[0];
    return List{unfold(x, 1, 2, 1), unfold(x, 0, 2, 2),   as_strided(x, {2, 2}, {1, 2}, 1),
                diagonal(x, 1),     diagonal(x, 1, 1, 0), diagonal(x, -5),
                diff(x * x, 2)};
  };
  EXPECT_TRUE(
      Gives(all, {Counting({2, 3})},
            {Ints({0, 1, 1, 2, 3, 4, 4, 5}, {2, 2, 2}), Ints({0, 3, 1, 4, 2, 5}, {1, 3, 2}),
             Ints({1, 3, 2, 4}, {2, 2}), Ints({1, 5}), Ints({3}), Ints({}), Ints({2, 2}, {2, 1})}));
  const auto written = [](In in) {
    const Tensor &x = in[0], &v = in[1];
    return List{select_scatter(x, v, 1, -1), diagonal_scatter(x, v),
                as_strided_scatter(x, v, {2}, {4}, 1), diag_embed(v, -1)};
  };
  EXPECT_TRUE(Gives(written, {Counting({2, 3}), Ints({8, 9})},
                    {Ints({0, 1, 8, 3, 4, 9}, {2, 3}), Ints({8, 1, 2, 3, 9, 5}, {2, 3}),
                     Ints({0, 8, 2, 3, 4, 9}, {2, 3}), Ints({0, 0, 0, 8, 0, 0, 0, 9, 0}, {3, 3})}));
  EXPECT_FAILS(as_strided(arange(4), {2, 2}, {3, 1}),
               "offsets from 0 to 4 do not lie within 4 elements");
  EXPECT_FAILS(unfold(arange(4), 0, 5, 1), "a window of 5 does not fit size 4");
  EXPECT_FAILS(diagonal(Counting({2, 2}), 0, 1, -1), "given twice");
}

TEST(Indexing, IndexedDimensionsStayInPlaceOnlyIfTheyAreNeighbours) {
  const auto all = [](In in) {
    const Tensor &x = in[0], &i = in[1];
    return List{index(x, {{}, {}, i}), index(x, {{}, i, i}), index(x, {i, {}, unsqueeze(i, 1)}),
                index(x, {{}, in[2]})};
  };
  EXPECT_TRUE(
      Gives(all, {Counting({2, 2, 3}), Ints({-1, 0}), reshape(Bools({0, 1, 0, 1, 0, 0}), {2, 3})},
            {Ints({2, 0, 5, 3, 8, 6, 11, 9}, {2, 2, 2}), Ints({5, 0, 11, 6}, {2, 2}),
             Ints({8, 11, 2, 5, 6, 9, 0, 3}, {2, 2, 2}), Ints({1, 3, 7, 9}, {2, 2})}));
}

TEST(Indexing, EachIndexIsCheckedAgainstItsOwnDimension) {
  const Tensor x = Counting({2, 3});
  EXPECT_FAILS(index(x, {Ints({0}), Ints({3})}), "index 3 is out of range");
  EXPECT_FAILS(index(x, {Ints({-3})}), "index -3 is out of range");
  EXPECT_FAILS(index_put(x, {Ints({1}), Ints({-4})}, 0), "index -4 is out of range");
  EXPECT_FAILS(index(x, {Floats({0})}), "must be i64 or i32");
  EXPECT_FAILS(index(x, {Bools({1})}), "does not fit");
  EXPECT_FAILS(index(x, {{}, {}, Ints({0})}), "too many");
  EXPECT_FAILS(index(x, {}), "at least one index");
}

TEST(Indexing, Writing) {
  const auto all = [](In in) {
    const Tensor &x = in[0], &i = in[1], &v = in[2];
    return List{index_put(x, {i, i}, v),
                index_put(x, {i, i}, v, true),
                index_put(x, {x > 1}, narrow(v, 0, 0, 2)),
                index_put(x, {{}, Bools({0, 1})}, 7),
                index_fill(x, 0, narrow(i, 0, 0, 1), 7),
                masked_scatter(x, x != 1, v),
                take_along_dim(x, unsqueeze(i, 0), 1)};
  };
  EXPECT_TRUE(
      Gives(all, {Counting({2, 2}), Ints({-1, 0, 1}), Ints({10, 20, 30})},
            {Ints({20, 1, 2, 30}, {2, 2}), Ints({20, 1, 2, 43}, {2, 2}),
             Ints({0, 1, 10, 20}, {2, 2}), Ints({0, 7, 2, 7}, {2, 2}), Ints({0, 1, 7, 7}, {2, 2}),
             Ints({10, 1, 20, 30}, {2, 2}), Ints({1, 0, 1, 3, 2, 3}, {2, 3})}));
  EXPECT_TRUE(Near(masked_scatter(Ints({4}), Bools({0}), Ints({})), Ints({4})));
  EXPECT_FAILS(masked_scatter(Ints({4, 5}), Bools({1}), Ints({1})), "fewer elements than the mask");
}

TEST(Indexing, ScatterReduces) {
  const auto all = [](In in) {
    List results = {scatter(in[0], 0, in[1], in[2])};
    for (const char* reduce : {"sum", "prod", "mean", "amax", "amin"}) {
      for (const bool own : {true, false})
        results.push_back(scatter_reduce(in[0], 0, in[1], in[2], reduce, own));
    }
    return List{stack(results)};
  };
  // The source is longer than the index, and nothing goes to the second element.
  EXPECT_TRUE(
      Gives(all, {Ints({2, 9}), Ints({0, 0}), Ints({-7, -4, 100})},
            {Ints({-4, 9, -9, 9, -11, 9, 56, 9, 28, 9, -3, 9, -6, 9, 2, 9, -4, 9, -7, 9, -7, 9},
                  {11, 2})}));
  EXPECT_TRUE(Near(scatter_reduce(Floats({1}), 0, Ints({0, 0}), Floats({kNan, 5}), "amax"),
                   Floats({kNan})));
  EXPECT_FAILS(scatter_reduce(Ints({1}), 0, Ints({0}), Ints({1}), "median"),
               "no reduction named 'median'");
  EXPECT_FAILS(scatter(Ints({1}), 0, Ints({1}), 5), "index 1 is out of range");
}

TEST(Movement, ServesEverySize) {
  const auto all = [](In in) {
    const Tensor &x = in[0], rows = arange(x.size(0));
    return List{roll(x, {2, -1}, {0, 1}),
                repeat(x, {2, x.size(0)}),
                repeat_interleave(x, 3, 1),
                diagonal(x, 1),
                diag_embed(x),
                diff(x),
                tril(x, x.size(0) - 2),
                constant_pad_nd(x, {2, x.size(0) - 1}),
                index(x, {-1 - rows}),
                index_put(x, {rows}, 1),
                index(x, {x > 0}),
                masked_scatter(x, x > 0, -x),
                unfold(constant_pad_nd(x, {1, 1}), 1, 2, 1)};
  };
  EXPECT_TRUE(
      ServesSizes(all, {{Sample({1, 1})}, {Sample({4, 3})}, {Sample({0, 2})}, {Sample({2, 0})}}));
}

}  // namespace
}  // namespace isotrace
