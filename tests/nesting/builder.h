// Appends random ops to a body, and knows each value's shape in terms of three free sizes.
#ifndef ISOTRACE_TESTS_NESTING_BUILDER_H_
#define ISOTRACE_TESTS_NESTING_BUILDER_H_

#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "isotrace/ir/type.h"
#include "isotrace/tests/nesting/nesting.h"

namespace isotrace::nesting {

// A value for each free size.
using Point = std::array<int64_t, 3>;

// What all the bodies of one nesting share.
struct Draft {
  explicit Draft(uint64_t seed) : random(seed) {}

  int64_t Below(size_t count) { return static_cast<int64_t>(random() % count); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  int64_t At(const Point& point, const SymInt& size) const;

  std::mt19937_64 random;
  std::array<Symbol, 3> free = {Symbol("a"), Symbol("b"), Symbol("c")};
  Point example = {};
  Shape nonempty;          // The sizes that some op needs an element along.
  bool ambiguous = false;  // As in Case.
};

class Builder {
 public:
  // `outer` has the shapes of the values that the body may close over.
  Builder(Draft& draft, std::vector<Shape> outer, const std::vector<Shape>& parameters);

  const std::vector<Shape>& stack() const { return stack_; }
  Shape ShapeOf(Value x) const { return stack_[x]; }
  int64_t RankOf(Value x) const { return std::ssize(stack_[x]); }
  // At middling sizes.
  int64_t Elements(const Shape& shape) const { return draft_.At({3, 3, 3}, NumElements(shape)); }
  Value Last() const { return stack_.size() - 1; }
  // Any value, and more often one of the body's own.
  Value Pick();

  // Each returns the last value that it adds.
  Value Add(Step step, const std::vector<Shape>& results);
  Value RandomOp(Value x);
  // A value that depends on both.
  Value Mix(Value x, Value y);
  // A value that depends on `x` and has the shape of `like`, often by way of other sizes.
  Value Fit(Value x, Value like);
  Value WithRank(Value x, int64_t least);

  Body Finish(std::vector<Value> results);

 private:
  Value Emit(Step step, const Shape& shape) { return Add(std::move(step), {shape}); }
  // Reads `size` from any value that has it, which to a trace is another symbol.
  Size Read(const SymInt& size);
  std::vector<Size> Read(const Shape& shape);
  bool Require(const SymInt& nonempty);

  Value Pointwise(Value x, Value y);
  Value Broadcastable(Value x, const Shape& target);
  Value Reduce(Kind kind, Value x, int64_t dim, bool keepdim);
  Value Transpose(Value x, int64_t dim0, int64_t dim1);
  Value Unsqueeze(Value x, int64_t dim);
  Value Product(Value x);
  Value Reshape(Value x, int64_t dim);
  Value Slice(Value x, int64_t dim);
  Value Rotate(Value x, int64_t dim);
  Value Join(Value x, int64_t dim);
  Value Along(Value x, int64_t dim);

  Draft& draft_;
  std::vector<Shape> stack_;
  Value first_own_;
  Body body_;
};

Shape WithSize(Shape shape, int64_t dim, const SymInt& size);
Shape WithoutDim(Shape shape, int64_t dim);
Shape WithNewDim(Shape shape, int64_t dim, const SymInt& size);

}  // namespace isotrace::nesting

#endif  // ISOTRACE_TESTS_NESTING_BUILDER_H_
