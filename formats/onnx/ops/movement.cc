// Operators that rearrange, cut and pad.
#include <algorithm>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"
#include "isotrace/ir/graph/shape_rules.h"

namespace isotrace::onnx {
namespace {

// Exporters write the ends of i64 for "all the way". Nothing is this long, and sums of it fit.
constexpr int64_t kFar = int64_t{1} << 48;

// A 0 stands for the input's size, and -1 for what is left.
Result Reshape(const Call& c) {
  const Tensor& x = c[0];
  const int64_t rank = CountOf(c[1]);
  const bool copies = !c.flag("allowzero");
  const Elements given = c.known().ElementsOf(c[1]);
  const auto is = [](int64_t value) {
    return
        [value](const std::optional<Element>& size) { return size && size->numerator.Is(value); };
  };
  Shape shape;
  Tensor computed;
  if (!std::ranges::all_of(given, &std::optional<Element>::has_value)) {
    Shape own = x.shape();
    own.resize(rank, 0);
    computed = reshape(c[1], {rank});
    if (copies) computed = where(computed == 0, FromSizes(own), computed);
    computed =
        where(computed == -1, floor_divide(x.numel(), maximum(abs(prod(computed)), 1)), computed);
  }
  for (int64_t i = 0; i < rank; ++i) {
    shape.push_back(!given[i]                   ? item(select(computed, 0, i), {})
                    : copies && is(0)(given[i]) ? x.size(i)
                                                : given[i]->numerator);
  }
  return Value(ReshapeTo(x, shape), c.value(0).narrow_bits);
}

Result Squeeze(const Call& c) {
  const Tensor &x = c[0], axes = c.moved("axes", 1);
  const std::optional<Dims> dims = axes.defined() ? c.known().FindIntegers(axes) : Dims();
  if (!dims)
    return reshape(x, c.known().Sizes(Unmasked(FromSizes(x.shape()), AxisMask(axes, x.dim()),
                                               x.dim() - CountOf(axes))));
  if (dims->empty()) return squeeze(x);
  Shape shape;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (std::ranges::none_of(*dims, [&](int64_t axis) { return WrapDim(axis, x.dim()) == dim; })) {
      shape.push_back(x.size(dim));
    } else if (!Expect(x.size(dim) == 1)) {
      Fail("size ", dim, " of ", x.type(), " is not 1");
    }
  }
  return reshape(x, shape);
}

Result Unsqueeze(const Call& c) {
  const Tensor &x = c[0], axes = c.moved("axes", 1);
  if (!axes.defined()) Fail("it needs axes");
  const int64_t rank = x.dim() + CountOf(axes);
  std::optional<Dims> dims = c.known().FindIntegers(axes);
  if (!dims) {
    const Tensor is_old = !AxisMask(axes, rank);
    return reshape(x, c.known().Sizes(index_select(FromSizes(Splice(x.shape(), 0, 0, {1})), 0,
                                                   cumsum(is_old, 0) * is_old)));
  }
  for (int64_t& dim : *dims) dim = WrapDim(dim, rank);
  std::ranges::sort(*dims);
  if (std::ranges::adjacent_find(*dims) != dims->end()) Fail("an axis is repeated");
  Shape shape = x.shape();
  for (const int64_t dim : *dims) shape.insert(shape.begin() + dim, 1);
  return reshape(x, shape);
}

Result Flatten(const Call& c) {
  const Shape& shape = c[0].shape();
  const int64_t given = c.integer("axis", 1),
                axis = given == c[0].dim() ? given : WrapDim(given, c[0].dim());
  return ReshapeTo(c[0], {NumElements({shape.begin(), shape.begin() + axis}),
                          NumElements({shape.begin() + axis, shape.end()})});
}

Result Transpose(const Call& c) {
  Dims order = DimRange(0, c[0].dim());
  std::ranges::reverse(order);
  return Value(permute(c[0], c.has("perm") ? c.integers("perm") : order), c.value(0).narrow_bits);
}

// Either side broadcasts.
Result Expand(const Call& c) {
  const int64_t count = CountOf(c[1]), rank = std::max(count, c[0].dim());
  const Elements given = c.known().ElementsOf(c[1]);
  Shape shape = Splice(c[0].shape(), 0, 0, Shape(rank - c[0].dim(), 1));
  for (int64_t i = 0; i < count; ++i) {
    SymInt& size = shape[rank - count + i];
    const Tensor wanted = given[i] ? Tensor() : select(reshape(c[1], {count}), 0, i);
    if (given[i]) {
      size = BroadcastShapes({size}, {given[i]->numerator})[0];
    } else if (size.Is(1)) {
      size = item(wanted, {});
    } else {
      Check(item(where(wanted == 1, size, wanted), {}) == size);
    }
  }
  return ExpandTo(c[0], shape);
}

Result Split(const Call& c) {
  const int64_t axis = c.integer("axis", 0), parts = static_cast<int64_t>(c.output_count());
  if (parts == 0 || c.integer("num_outputs", parts) != parts) Fail("it has ", parts, " outputs");
  if (const Tensor sizes = c.moved("split", 1); sizes.defined())
    return split_with_sizes(c[0], c.known().Sizes(sizes), axis);
  const SymInt whole = c[0].size(axis);
  if (c.version() < 18 && !Expect(whole % parts == 0)) Fail(parts, " parts do not divide ", whole);
  Shape sizes(parts, c.version() < 18 ? whole / parts : (whole + parts - 1) / parts);
  sizes.back() = whole - sizes[0] * (parts - 1);
  return split_with_sizes(c[0], sizes, axis);
}

Tensor SliceKnown(const Tensor& x, int64_t dim, const SymInt& start, const SymInt& end,
                  int64_t step) {
  if (step == 0) Fail("a step is 0");
  const auto is_far = [](const SymInt& bound, int64_t sign) {
    return bound.is_constant() && (sign > 0 ? bound.value() >= kFar : bound.value() <= -kFar);
  };
  const auto near = [](const SymInt& bound) {
    return bound.is_constant() ? std::clamp(bound.value(), -kFar, kFar) : bound;
  };
  step = std::clamp(step, -kFar, kFar);
  if (step > 0) {
    const bool to_the_end = is_far(end, 1) || end.Is(x.size(dim));
    if (start.Is(0) && to_the_end && step == 1) return x;
    return slice(x, dim, near(start), to_the_end ? std::nullopt : std::optional(near(end)), step);
  }
  // Position p is -1 - p of the reversed tensor. A start before the first element is that element.
  const SymInt first = IsKnown(start >= 0)  ? -1 - near(start)
                       : IsKnown(start < 0) ? sym_min(-1 - near(start), x.size(dim) - 1)
                                            : -1 - start;
  return slice(flip(x, dim), dim, first,
               is_far(end, -1) ? std::nullopt : std::optional(-1 - near(end)), -step);
}

Result Slice(const Call& c) {
  const Tensor starts = c.moved("starts", 1), ends = c.moved("ends", 2), axes = c.moved("axes", 3);
  if (!starts.defined() || !ends.defined()) Fail("it needs starts and ends");
  const int64_t count = CountOf(starts);
  const Tensor steps = c.has_input(4) ? c[4] : ones({count}, DType::kInt64);
  const std::optional<Dims> dims =
                                axes.defined() ? c.known().FindIntegers(axes) : DimRange(0, count),
                            strides = c.known().FindIntegers(steps);
  Tensor x = c[0];
  if (dims && strides) {
    if (CountOf(ends) != count || std::ssize(*dims) != count || std::ssize(*strides) != count)
      Fail("its lists have different lengths");
    // Exporters write x[i] so. Only if i is in range does it have a fixed shape, as a loop's body
    // needs.
    if (*strides == Dims{1} && c.known().AreNeighbours(starts, ends))
      return index_select(x, dims->front(), reshape(starts, {1}));
    const auto bounds = [&](const Tensor& given) {
      return c.known().FindSizes(given)
                 ? c.known().Sizes(given)
                 : c.known().Sizes(clamp(to(given, DType::kInt64), -kFar, kFar), {-kFar, kFar});
    };
    const Shape first = bounds(starts), last = bounds(ends);
    for (int64_t i = 0; i < count; ++i)
      x = SliceKnown(x, (*dims)[i], first[i], last[i], (*strides)[i]);
    return x;
  }
  const Tensor sizes = FromSizes(x.shape()),
               step = clamp(ForEachAxis(c, steps, axes, ones_like(sizes)), -kFar, kFar);
  const Tensor backward = to(step < 0, DType::kInt64);
  const auto bound = [&](const Tensor& given, const Tensor& otherwise, const Tensor& least) {
    const Tensor position = clamp(ForEachAxis(c, given, axes, otherwise), -kFar, kFar);
    return clamp(where(position < 0, position + sizes, position), least, sizes - backward);
  };
  const Tensor first = bound(starts, zeros_like(sizes), zeros_like(sizes)),
               last = bound(ends, sizes, -backward);
  const Shape lengths = c.known().Sizes(maximum(-floor_divide(first - last, step), 0));
  for (int64_t dim = 0; dim < x.dim(); ++dim)
    x = index_select(x, dim, arange(lengths[dim]) * select(step, 0, dim) + select(first, 0, dim));
  return x;
}

Tensor PadWithValue(const Tensor& x, const Shape& before, const Shape& after, const Tensor& value) {
  Shape amounts;
  for (int64_t dim = x.dim(); dim-- > 0;) amounts.insert(amounts.end(), {before[dim], after[dim]});
  if (value.type().is_number() && value.type().number().is_constant())
    return constant_pad_nd(x, amounts, value.type().number());
  return where(constant_pad_nd(ones(x.shape(), DType::kBool), amounts, false),
               constant_pad_nd(x, amounts), value);
}

// Negative amounts cut first.
Tensor PadWithElements(Tensor x, int64_t dim, const SymInt& before, const SymInt& after,
                       std::string_view mode) {
  const SymInt cut = sym_max(-before, 0), size = x.size(dim) - cut - sym_max(-after, 0);
  Tensor places = arange(x.size(dim) + before + after) - sym_max(before, 0);
  if (mode == "reflect") places = size - 1 - abs(places % sym_max(2 * size - 2, 1) - (size - 1));
  return index_select(x, dim, (mode == "wrap" ? places % size : clamp(places, 0, size - 1)) + cut);
}

Result Padding(const Call& c) {
  const std::string_view mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Tensor pads = c.moved("pads", 1);
  Tensor x = c[0];
  if (!pads.defined() || CountOf(pads) % 2 != 0 ||
      (!c.has_input(3) && CountOf(pads) != 2 * x.dim()))
    Fail("it needs two pads for each axis");
  const auto half = [&](int64_t which) {
    return c.known().Sizes(ForEachAxis(c, select(reshape(pads, {2, CountOf(pads) / 2}), 0, which),
                                       c.optional(3), zeros({x.dim()}, DType::kInt64)),
                           {-kFar, kFar});
  };
  const Shape before = half(0), after = half(1);
  const double old_value = c.real("value", 0);
  if (mode == "constant")
    return PadWithValue(
        x, before, after,
        c.has_input(2) && !c[2].numel().Is(0) ? c.scalar(2) : Tensor::Number(old_value));
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (!before[dim].Is(0) || !after[dim].Is(0))
      x = PadWithElements(x, dim, before[dim], after[dim], mode);
  }
  return x;
}

Result CenterCropPad(const Call& c) {
  const Tensor& x = c[0];
  const Shape wanted =
      c.known().Sizes(ForEachAxis(c, c[1], c.moved("axes", 2), FromSizes(x.shape())));
  Shape before, after;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    const SymInt growth = wanted[dim] - x.size(dim);
    before.push_back(sym_max(growth, 0) / 2 - sym_max(-growth, 0) / 2);
    after.push_back(growth - before.back());
  }
  return PadWithValue(x, before, after, Tensor::Number(0));
}

Result Blocks(const Call& c) {
  const Tensor& x = WithRank(c[0], 4);
  const int64_t block = Positive(c, "blocksize");
  const bool depth_first = c.choice("mode", {"DCR", "CRD"}) == "DCR";
  const auto swapped = [](const Tensor& y, const SymInt& outer) {
    return flatten(transpose(unflatten(y, 1, {outer, -1}), 1, 2), 1, 2);
  };
  if (c.op() == "DepthToSpace")
    return pixel_shuffle(depth_first ? swapped(x, block * block) : x, block);
  const Tensor y = pixel_unshuffle(x, block);
  return depth_first ? swapped(y, x.size(1)) : y;
}

Result Trilu(const Call& c) {
  const SymInt diagonal = c.has_input(1) ? c.size(1, {-kFar, kFar}) : 0;
  return c.flag("upper", true) ? triu(c[0], diagonal) : tril(c[0], diagonal);
}

const Family kMovement = {
    {"CenterCropPad", CenterCropPad},
    {"Concat", [](const Call& c) -> Result { return cat(c.tensors(), c.integer("axis")); }},
    {"DepthToSpace SpaceToDepth", Blocks},
    {"Expand", Expand},
    {"Flatten", Flatten},
    {"Identity", [](const Call& c) -> Result { return c.value(0); }},
    {"Pad", Padding},
    {"Reshape", Reshape},
    {"Slice", Slice},
    {"Split", Split},
    {"Squeeze", Squeeze},
    {"Tile", [](const Call& c) -> Result { return repeat(c[0], c.known().Sizes(c[1])); }},
    {"Transpose", Transpose},
    {"Trilu ms.Trilu", Trilu},
    {"Unsqueeze", Unsqueeze},
};

}  // namespace
}  // namespace isotrace::onnx
