// No expression draws twice, since the order of the draws would then be the compiler's choice.
#include "isotrace/tests/nesting/builder.h"

#include <algorithm>
#include <utility>

namespace isotrace::nesting {
namespace {

// No op makes a value grow beyond these.
constexpr int64_t kMaxElements = 40;
constexpr int64_t kMaxRank = 3;

}  // namespace

Shape WithSize(Shape shape, int64_t dim, const SymInt& size) {
  shape[dim] = size;
  return shape;
}

Shape WithoutDim(Shape shape, int64_t dim) {
  shape.erase(shape.begin() + dim);
  return shape;
}

Shape WithNewDim(Shape shape, int64_t dim, const SymInt& size) {
  shape.insert(shape.begin() + dim, size);
  return shape;
}

int64_t Draft::At(const Point& point, const SymInt& size) const {
  const auto value = [&](const Symbol& symbol) {
    return SymInt(point[std::ranges::find(free, symbol) - free.begin()]);
  };
  return size.Substitute(value).value();
}

Builder::Builder(Draft& draft, std::vector<Shape> outer, const std::vector<Shape>& parameters)
    : draft_(draft),
      stack_(std::move(outer)),
      first_own_(stack_.size()),
      body_{.parameters = parameters.size()} {
  stack_.insert(stack_.end(), parameters.begin(), parameters.end());
}

Value Builder::Pick() {
  const Value first = first_own_ == stack_.size() || draft_.OneIn(3) ? 0 : first_own_;
  return first + draft_.Below(stack_.size() - first);
}

Value Builder::Add(Step step, const std::vector<Shape>& results) {
  step.results = results.size();
  body_.steps.push_back(std::move(step));
  stack_.insert(stack_.end(), results.begin(), results.end());
  return Last();
}

Body Builder::Finish(std::vector<Value> results) {
  for (const Shape& shape : stack_) {
    for (const SymInt& size : shape)
      draft_.ambiguous |= !size.is_constant() && draft_.At(draft_.example, size) == 1;
  }
  body_.results = std::move(results);
  return std::move(body_);
}

Size Builder::Read(const SymInt& size) {
  std::vector<Size> sources;
  for (Value x = 0; x < stack_.size(); ++x) {
    for (int64_t dim = 0; dim < RankOf(x); ++dim) {
      if (stack_[x][dim].Is(size)) sources.push_back({x, dim});
    }
  }
  return sources[draft_.Below(sources.size())];
}

std::vector<Size> Builder::Read(const Shape& shape) {
  std::vector<Size> sizes;
  for (const SymInt& size : shape) sizes.push_back(Read(size));
  return sizes;
}

bool Builder::Require(const SymInt& nonempty) {
  if (draft_.At(draft_.example, nonempty) == 0) return false;
  draft_.nonempty.push_back(nonempty);
  return true;
}

Value Builder::Reduce(Kind kind, Value x, int64_t dim, bool keepdim) {
  return Emit({kind, {x}, {dim, keepdim}},
              keepdim ? WithSize(stack_[x], dim, 1) : WithoutDim(stack_[x], dim));
}

Value Builder::Transpose(Value x, int64_t dim0, int64_t dim1) {
  Shape shape = stack_[x];
  std::swap(shape[dim0], shape[dim1]);
  return Emit({Kind::kTranspose, {x}, {dim0, dim1}}, shape);
}

Value Builder::Unsqueeze(Value x, int64_t dim) {
  return Emit({Kind::kUnsqueeze, {x}, {dim}}, WithNewDim(stack_[x], dim, 1));
}

Value Builder::WithRank(Value x, int64_t least) {
  for (int tries = 0; tries < 3 && RankOf(x) < least; ++tries) {
    const Value other = Pick();
    if (RankOf(other) >= least) x = Fit(x, other);
  }
  while (RankOf(x) < least) x = Unsqueeze(x, 0);
  return x;
}

// Sums away whatever keeps `x` from stretching to `target`.
Value Builder::Broadcastable(Value x, const Shape& target) {
  while (RankOf(x) > std::ssize(target)) x = Reduce(Kind::kSum, x, 0, false);
  const int64_t rank = RankOf(x), skipped = std::ssize(target) - rank;
  if (rank >= 2 && !stack_[x].back().Is(target.back()) && stack_[x][rank - 2].Is(target.back()))
    x = Transpose(x, rank - 2, rank - 1);
  for (int64_t dim = 0; dim < rank; ++dim) {
    const SymInt size = stack_[x][dim];
    if (!size.Is(1) && !size.Is(target[skipped + dim])) x = Reduce(Kind::kSum, x, dim, true);
  }
  return x;
}

// Their shapes broadcast.
Value Builder::Pointwise(Value x, Value y) {
  if (RankOf(x) < RankOf(y)) std::swap(x, y);
  Shape shape = stack_[x];
  std::transform(stack_[y].rbegin(), stack_[y].rend(), shape.rbegin(), shape.rbegin(),
                 [](const SymInt& a, const SymInt& b) { return a.Is(1) ? b : a; });
  if (draft_.OneIn(2)) std::swap(x, y);
  constexpr std::array kKinds = {Kind::kAdd, Kind::kSub, Kind::kMul, Kind::kMul};
  return Emit({kKinds[draft_.Below(kKinds.size())], {x, y}}, shape);
}

Value Builder::Mix(Value x, Value y) {
  if (RankOf(x) < RankOf(y)) std::swap(x, y);
  // Where it is affordable, x stretches too.
  Shape both = stack_[x];
  std::transform(stack_[y].rbegin(), stack_[y].rend(), both.rbegin(), both.rbegin(),
                 [](const SymInt& a, const SymInt& b) { return b.Is(1) ? a : b; });
  const bool stretches = Elements(both) <= kMaxElements && RankOf(y) < 2;
  return Pointwise(x, Broadcastable(y, stretches ? both : ShapeOf(x)));
}

Value Builder::Fit(Value x, Value like) {
  const Shape shape = stack_[like];
  x = Broadcastable(x, shape);
  if (SameShape(stack_[x], shape) && !draft_.OneIn(4)) return x;
  return draft_.OneIn(3) ? Emit({Kind::kExpand, {x}, {}, Read(shape)}, shape) : Pointwise(x, like);
}

Value Builder::Product(Value x) {
  x = WithRank(x, 2);
  Value y = Pick();
  const auto has_inner = [&](int64_t back) {
    return RankOf(y) == 2 && stack_[y][2 - back].Is(stack_[x].back());
  };
  if (!has_inner(2)) {
    if (!has_inner(1)) y = x;
    y = Transpose(y, RankOf(y) - 2, RankOf(y) - 1);
  }
  const Shape shape = WithSize(stack_[x], RankOf(x) - 1, stack_[y].back());
  return Elements(shape) > kMaxElements ? y : Emit({Kind::kMatmul, {x, y}}, shape);
}

// To a vector, or to the same sizes in another order.
Value Builder::Reshape(Value x, int64_t dim) {
  Shape shape = stack_[x];
  std::rotate(shape.begin(), shape.begin() + dim, shape.end());
  if (draft_.OneIn(2)) {
    x = Emit({Kind::kReshape, {x}, {}, {{.offset = -1}}}, {NumElements(shape)});
    if (draft_.OneIn(2)) return x;
    x = RandomOp(x);
    if (!SameShape(stack_[x], {NumElements(shape)})) return x;
  }
  return Emit({Kind::kReshape, {x}, {}, Read(shape)}, shape);
}

Value Builder::Slice(Value x, int64_t dim) {
  const SymInt size = stack_[x][dim];
  Size half = Read(size);
  half.divisor = 2;
  const auto emit = [&](std::vector<Size> bounds, int64_t step, const SymInt& length) {
    return Emit({Kind::kSlice, {x}, {dim, step}, std::move(bounds)},
                WithSize(stack_[x], dim, length));
  };
  switch (draft_.Below(8)) {
    case 0:
      return emit({{.offset = 1}}, 1, sym_max(size - 1, 0));
    case 1:
      return emit({{}, {.offset = -1}}, 1, sym_max(size - 1, 0));
    case 2:
      return emit({{}, {.offset = 2}}, 1, sym_min(size, 2));
    case 3:
      return emit({{.offset = -2}}, 1, sym_min(size, 2));
    case 4:
      return emit({{}}, 2, (size + 1) / 2);
    case 5:
      return emit({half}, 1, (size + 1) / 2);
    case 6:
      return Emit({Kind::kNarrow, {x}, {dim}, {half, half}}, WithSize(stack_[x], dim, size / 2));
    default:
      const Value other = WithRank(Pick(), 1);
      return emit({{}, {other, 0}}, 1, sym_min(size, stack_[other][0]));
  }
}

// Cuts x in two and joins the parts, which gives its own size in a form that may not show it.
Value Builder::Rotate(Value x, int64_t dim) {
  const Shape shape = stack_[x];
  const SymInt& size = shape[dim];
  Size cut = {.offset = draft_.Below(4) - 1};
  SymInt before = cut.offset < 0 ? sym_max(size - 1, 0) : sym_min(size, cut.offset);
  if (cut.offset == 0) {
    cut = Read(size);
    cut.divisor = 2;
    before = size / 2;
  }
  Value head = Emit({Kind::kSlice, {x}, {dim, 1}, {{}, cut}}, WithSize(shape, dim, before));
  Value other = Pick();
  if (!SameShape(stack_[other], shape)) other = x;
  const Value tail =
      Emit({Kind::kSlice, {other}, {dim, 1}, {cut}}, WithSize(shape, dim, size - before));
  if (draft_.OneIn(2)) head = Emit({Kind::kSin, {head}}, ShapeOf(head));
  return Emit({Kind::kCat, {tail, head}, {dim}}, shape);
}

Value Builder::Join(Value x, int64_t dim) {
  if (2 * Elements(stack_[x]) > kMaxElements) return Slice(x, dim);
  Value y = Pick();
  if (RankOf(y) != RankOf(x) || !SameShape(WithoutDim(stack_[y], dim), WithoutDim(stack_[x], dim)))
    y = Fit(y, x);
  return Emit({Kind::kCat, {x, y}, {dim}},
              WithSize(stack_[x], dim, stack_[x][dim] + stack_[y][dim]));
}

Value Builder::Along(Value x, int64_t dim) {
  const Shape shape = stack_[x];
  switch (draft_.Below(13)) {
    case 0:
      return Reduce(Kind::kSum, x, dim, draft_.OneIn(2));
    case 1:
      return Reduce(Require(shape[dim]) ? Kind::kAmax : Kind::kSum, x, dim, draft_.OneIn(2));
    case 2:
    case 3:
      return Emit({Require(shape[dim]) ? Kind::kSoftmax : Kind::kCumsum, {x}, {dim}}, shape);
    case 4:
      return Emit({Kind::kCumsum, {x}, {dim}}, shape);
    case 5:
      return RankOf(x) < kMaxRank && draft_.OneIn(2) ? Unsqueeze(x, dim + 1) : Transpose(x, 0, dim);
    case 6:
      return Reshape(x, dim);
    case 7:
    case 8:
      return Slice(x, dim);
    case 9:
    case 10:
      return Rotate(x, dim);
    case 11:
      return Join(x, dim);
    default:
      Size size = Read(shape[dim]);
      size.offset = 1;
      return Emit({Kind::kDivideBySize, {x}, {}, {size}}, shape);
  }
}

Value Builder::RandomOp(Value x) {
  const int64_t choice = draft_.Below(20);
  // The compiler opens a softmax only after it has simplified, and so traces its own work again.
  if (draft_.OneIn(6) && RankOf(x) > 0 && Require(stack_[x][0]))
    x = Emit({Kind::kSoftmax, {x}, {0}}, ShapeOf(x));
  if (choice < 9 && RankOf(x) > 0) return Along(x, draft_.Below(RankOf(x)));
  if (choice < 15) return Mix(x, Pick());
  if (choice < 17) return Emit({choice == 15 ? Kind::kTanh : Kind::kSin, {x}}, ShapeOf(x));
  if (choice < 19) return Product(x);
  const Shape shape = stack_[Pick()];
  return Mix(x, Emit({Kind::kOnes, {x}, {}, Read(shape)}, shape));
}

}  // namespace isotrace::nesting
