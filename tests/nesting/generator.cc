#include "isotrace/tests/nesting/generator.h"

#include <algorithm>
#include <utility>

#include "isotrace/tests/nesting/builder.h"

namespace isotrace::nesting {
namespace {

using Values = std::vector<Value>;
using Shapes = std::vector<Shape>;

// The most times that the oracle may have to run a body, at middling sizes.
constexpr int64_t kMaxPasses = 100;

// What encloses a body.
struct Context {
  int64_t depth = 0;  // The levels that are still to come.
  int64_t order = 0;  // Of derivatives.
  bool reversed = false;
  int64_t passes = 1;
};

// Writes one body, with a step that holds the next.
class Nester {
 public:
  Nester(Draft& draft, const Shapes& outer, const Shapes& parameters, Context context)
      : draft_(draft), b_(draft, outer, parameters), inside_(context) {
    --inside_.depth;
    Value x = b_.Pick();
    for (int64_t i = draft_.Below(2); i > 0; --i) x = b_.RandomOp(x);
    if (draft_.OneIn(4)) UnusedTrace(x);
    if (context.depth > 0) {
      const Value first = Nest(x);
      const Value last = x = b_.Last();
      for (Value other = first; other < last; ++other) {
        if (!draft_.OneIn(3)) x = b_.Mix(x, other);
      }
    }
    for (int64_t i = context.depth > 0 ? draft_.Below(2) : 1 + draft_.Below(3); i > 0; --i)
      x = b_.RandomOp(x);
    result_ = x;
  }

  // The results: one with the shape of each of `likes`, and then `others` of any shape.
  std::pair<Body, Shapes> Finish(const Values& likes, size_t others) {
    Values results;
    Shapes shapes;
    for (size_t i = 0; i < likes.size() + others; ++i) {
      const Value x = i == 0 || draft_.OneIn(2) ? result_ : b_.Pick();
      results.push_back(i < likes.size() ? b_.Fit(x, likes[i]) : x);
      shapes.push_back(b_.ShapeOf(results.back()));
    }
    return {b_.Finish(std::move(results)), std::move(shapes)};
  }

 private:
  Shapes ShapesOf(const Values& values) const {
    Shapes shapes;
    for (const Value x : values) shapes.push_back(b_.ShapeOf(x));
    return shapes;
  }

  // Up to `most` values, of which the last is `x`.
  Values Around(Value x, size_t most) {
    Values values(1 + draft_.Below(most), x);
    for (size_t i = 0; i + 1 < values.size(); ++i) values[i] = b_.Pick();
    return values;
  }

  size_t OneOrTwo() { return draft_.OneIn(4) ? 2 : 1; }

  // Gives `step` another body, and returns the shapes of its results.
  Shapes AddBody(Step& step, const Shapes& parameters, const Values& likes, size_t others) {
    auto [body, shapes] = Nester(draft_, b_.stack(), parameters, inside_).Finish(likes, others);
    step.bodies.push_back(std::move(body));
    return shapes;
  }

  // The first `count` parameters of the next body.
  Values Parameters(size_t count) const {
    Values values;
    while (values.size() < count) values.push_back(b_.stack().size() + values.size());
    return values;
  }

  // Adds `step`, and returns its first result.
  Value Add(Step step, const Shapes& results) {
    return b_.Add(std::move(step), results) + 1 - results.size();
  }

  void UnusedTrace(Value x) {
    Step step{Kind::kUnusedTrace, Around(x, 2), {draft_.Below(3)}};
    const Context kept = std::exchange(inside_, {.depth = draft_.OneIn(4) ? 1 : 0});
    AddBody(step, ShapesOf(step.inputs), {}, 1);
    inside_ = kept;
    b_.Add(std::move(step), {});
  }

  Value Staged(Kind kind, Value x) {
    Step step{kind, Around(x, 3), {draft_.Below(kind == Kind::kTrace ? 3 : 2)}};
    const Shapes results = AddBody(step, ShapesOf(step.inputs), {}, OneOrTwo());
    return Add(std::move(step), results);
  }

  Value Grad(Value x) {
    const Values inputs = Around(x, 3);
    const int64_t fixed = draft_.Below(inputs.size());
    const Shapes varied = ShapesOf({inputs.begin() + fixed, inputs.end()});
    int64_t elements = 0;
    for (const Shape& shape : varied) elements += b_.Elements(shape);
    if (inside_.passes * elements > kMaxPasses) return Jvp(x);
    Step step{Kind::kGrad, inputs, {fixed, inside_.order++}};
    inside_.reversed = true;
    inside_.passes *= std::max<int64_t>(elements, 1);
    AddBody(step, ShapesOf(inputs), {}, 1);
    return Add(std::move(step), varied);
  }

  Value Jvp(Value x) {
    const Values inputs = Around(x, 2);
    Step step{Kind::kJvp, inputs, {inside_.order++}};
    for (const Value input : inputs) step.inputs.push_back(b_.Fit(b_.Pick(), input));
    const Shape result = AddBody(step, ShapesOf(inputs), {}, 1)[0];
    return Add(std::move(step), {result, result});
  }

  Value Vmap(Value x) {
    x = b_.WithRank(x, 1);
    const Value y = b_.Pick();
    const int64_t axis = draft_.Below(b_.RankOf(x));
    const SymInt batch = b_.ShapeOf(x)[axis];
    Step step{Kind::kVmap, {x, y}, {axis, -1}};
    Shapes examples = {WithoutDim(b_.ShapeOf(x), axis), b_.ShapeOf(y)};
    for (int64_t dim = 0; dim < b_.RankOf(y); ++dim) {
      if (b_.ShapeOf(y)[dim].Is(batch) && !draft_.OneIn(4)) step.numbers[1] = dim;
    }
    if (step.numbers[1] >= 0) examples[1] = WithoutDim(examples[1], step.numbers[1]);
    inside_.passes *= 3;
    const Shape result = AddBody(step, examples, {}, 1)[0];
    const int64_t out = draft_.Below(result.size() + 1);
    step.numbers.push_back(out);
    return Add(std::move(step), {WithNewDim(result, out, batch)});
  }

  Value Cond(Value x) {
    Step step{Kind::kCond, {b_.Pick()}};
    if (b_.RankOf(step.inputs[0]) > 0 && draft_.OneIn(4)) step.sizes = {{step.inputs[0], 0}};
    const Values operands = draft_.OneIn(3) ? Values() : Around(x, 3);
    step.inputs.insert(step.inputs.end(), operands.begin(), operands.end());
    const Values likes = Around(x, OneOrTwo());
    const Shapes results = AddBody(step, ShapesOf(operands), likes, 0);
    if (!draft_.OneIn(4)) inside_.depth = 0;
    AddBody(step, ShapesOf(operands), likes, 0);
    if (draft_.OneIn(2)) std::swap(step.bodies[0], step.bodies[1]);
    return Add(std::move(step), results);
  }

  Value Scan(Value x) {
    Value rows = b_.Pick();
    if (draft_.OneIn(2)) std::swap(x, rows);
    rows = b_.WithRank(rows, 1);
    const SymInt length = b_.ShapeOf(rows)[0];
    Step step{Kind::kScan, Around(x, OneOrTwo())};
    const size_t carries = step.inputs.size();
    step.numbers = {std::ssize(step.inputs), draft_.Below(2)};
    Shapes parameters = ShapesOf(step.inputs);
    for (const Value scanned : {rows, b_.Pick()}) {
      if (b_.RankOf(scanned) == 0 || !b_.ShapeOf(scanned)[0].Is(length)) continue;
      step.inputs.push_back(scanned);
      parameters.push_back(WithoutDim(b_.ShapeOf(scanned), 0));
    }
    inside_.passes *= 3;
    Shapes results = AddBody(step, parameters, Parameters(carries), draft_.Below(2));
    if (results.size() > carries) results.back() = WithNewDim(results.back(), 0, length);
    return Add(std::move(step), results);
  }

  Value While(Value x) {
    Step step{Kind::kWhile, Around(x, 2)};
    inside_.passes *= 2;
    const Shapes results = AddBody(step, ShapesOf(step.inputs), Parameters(step.inputs.size()), 0);
    return Add(std::move(step), results);
  }

  Value Nest(Value x) {
    // Derivatives of control flow have the most sizes that only a guard makes equal.
    const bool favoured = inside_.depth < 2 && draft_.OneIn(3);
    if (favoured && inside_.depth == 0) return draft_.OneIn(2) ? Cond(x) : Scan(x);
    const int64_t choice = favoured ? 0 : draft_.Below(18);
    if (choice < 6 && inside_.order < kMaxOrder) return choice < 4 ? Grad(x) : Jvp(x);
    if (choice < 8) return Vmap(x);
    if (choice < 11) return Cond(x);
    if (choice < 15) return choice == 14 && !inside_.reversed ? While(x) : Scan(x);
    return Staged(choice == 17 ? Kind::kJit : Kind::kTrace, x);
  }

  Draft& draft_;
  Builder b_;
  Context inside_;
  Value result_ = 0;
};

// Most examples have all their sizes equal, which hides a size that is taken for another.
Point DrawExample(Draft& draft) {
  const int64_t common = 2 + draft.Below(3);
  Point point = {common, common, common};
  if (draft.OneIn(3)) {
    for (int64_t& size : point) size = draft.OneIn(8) ? 0 : 1 + draft.Below(4);
  }
  return point;
}

Shapes DrawParameters(Draft& draft) {
  Shapes parameters(2 + draft.Below(2));
  for (Shape& shape : parameters) {
    shape.resize(draft.OneIn(8) ? 3 * draft.Below(2) : 1 + draft.Below(2));
    for (SymInt& size : shape) {
      constexpr std::array kFree = {0, 0, 0, 1, 1, 2};
      size = draft.OneIn(8) ? SymInt(1 + draft.Below(2)) : draft.free[kFree[draft.Below(6)]];
    }
  }
  if (draft.OneIn(2)) parameters[1] = parameters[0];
  return parameters;
}

// The example; sizes that all differ; and sizes with a 1 and with a 0, if the body allows them.
std::vector<Point> DrawPoints(Draft& draft) {
  std::vector<Point> points = {draft.example};
  for (const int64_t least : {2, 1, 0}) {
    Point point = {least, 3, 4};
    std::rotate(point.begin(), point.begin() + draft.Below(3), point.end());
    const auto is_empty = [&](const SymInt& size) { return draft.At(point, size) == 0; };
    for (int tries = 0; tries < 3 && std::ranges::any_of(draft.nonempty, is_empty); ++tries)
      std::ranges::rotate(point, point.begin() + 1);
    if (std::ranges::none_of(draft.nonempty, is_empty)) points.push_back(point);
  }
  return points;
}

}  // namespace

Case Generate(uint64_t seed) {
  Draft draft(seed);
  draft.example = DrawExample(draft);
  const Shapes parameters = DrawParameters(draft);
  const int64_t depth = draft.OneIn(12) ? 4 : 2 + draft.Below(5) / 3;
  Case drawn{Nester(draft, {}, parameters, {.depth = depth}).Finish({}, 1).first};
  drawn.ambiguous = draft.ambiguous;
  for (const Point& point : DrawPoints(draft)) {
    for (Shape& shape : drawn.runs.emplace_back(parameters)) {
      for (SymInt& size : shape) size = draft.At(point, size);
    }
  }
  return drawn;
}

}  // namespace isotrace::nesting
