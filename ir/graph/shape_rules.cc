#include "isotrace/ir/graph/shape_rules.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/shape_env.h"
#include "isotrace/ir/sizes/polynomial.h"

namespace isotrace {
namespace {

bool HoldsOnExamples(const SymBool& condition) {
  if (condition.is_constant()) return condition;
  const ShapeEnv* env = ShapeEnv::Current();
  return env != nullptr && env->OnExamples(condition) == true;
}

bool CanBranchOn(const SymBool& condition) {
  return HoldsOnExamples(condition) || HoldsOnExamples(!condition);
}

// Whether `size` is 1 and `other` is not the same. What the guards imply comes before what the
// examples show, so that a finished graph gives the answers that its trace got.
bool IsLoneOne(const SymInt& size, const SymInt& other) {
  if (IsKnown(size == 1)) return true;
  if (IsKnown(other == 1) || IsKnown(size == other)) return false;
  return HoldsOnExamples(size == 1) && !HoldsOnExamples(other == 1) && static_cast<bool>(size == 1);
}

// Of two equal sizes, the one that reads better.
const SymInt& Simpler(const SymInt& a, const SymInt& b) {
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  return a.symbol() || !b.symbol() ? a : b;
}

int Category(DType dtype) {
  return IsComplex(dtype) ? 3 : IsFloating(dtype) ? 2 : static_cast<int>(IsInteger(dtype));
}

// A slice's bound as an offset from the start of a dimension, or as a negative one from its end.
struct Bound {
  SymInt offset;
  bool from_end = false;

  SymInt Clamped(const SymInt& size) const {
    if (offset.Is(0)) return from_end ? size : 0;
    return from_end ? sym_max(offset + size, 0) : sym_min(offset, size);
  }
};

Bound ReadBound(const SymInt& bound, const SymInt& size) {
  // Beyond this a bound is past any tensor in memory, and sums of two could overflow.
  constexpr int64_t kHuge = int64_t{1} << 61;
  if (bound.is_constant() && size.is_constant()) {
    const int64_t offset = bound.value(), count = size.value();
    return {offset < 0 ? std::max<int64_t>(offset + count, 0) : std::min(offset, count)};
  }
  if (bound.is_constant() && bound.value() >= kHuge) return {0, true};
  if (bound.is_constant() && bound.value() <= -kHuge) return {};
  if (CanBranchOn(bound < 0)) return {bound, bound < 0};
  // A bound that depends on data may have either sign in each run.
  const SymInt is_negative = sym_min(sym_max(-bound, 0), 1);
  return {sym_max(bound + is_negative * size, 0)};
}

bool IsClamped(const SymInt& size) {
  using Kind = internal::Atom::Kind;
  return std::ranges::any_of(internal::Algebra::Terms(size), [](const internal::Term& term) {
    const Kind kind = term.factors.back()->kind;
    return kind == Kind::kMin || kind == Kind::kMax;
  });
}

// The distance between two bounds, which is negative if they cross.
SymInt Span(const Bound& start, const Bound& stop, const SymInt& size) {
  // In this form the lengths of adjoining slices add up to `size`.
  if (!IsClamped(size)) return stop.Clamped(size) - start.Clamped(size);
  // That form repeats `size`, so each slice of a slice would double the expression.
  const SymInt end = stop.from_end ? stop.offset + size : stop.Clamped(size);
  return start.from_end ? sym_min(end - size - start.offset, end) : end - start.offset;
}

}  // namespace

SymInt BroadcastSizes(const SymInt& a, const SymInt& b) {
  if (a.Is(b) || b.Is(1)) return a;
  if (IsLoneOne(a, b)) return b;
  if (IsLoneOne(b, a)) return a;
  if (!Expect(a == b)) Fail("sizes ", a, " and ", b, " do not broadcast");
  return Simpler(a, b);
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  const size_t rank = std::max(a.size(), b.size());
  Shape shape = a.size() == rank ? a : b;
  for (size_t back = std::min(a.size(), b.size()); back > 0; --back) {
    shape[rank - back] = BroadcastSizes(a[a.size() - back], b[b.size() - back]);
  }
  return shape;
}

bool Stretches(const SymInt& size, const SymInt& target) {
  if (size.Is(target) || IsKnown(size == target)) return false;
  if (IsLoneOne(size, target)) return true;
  if (!Expect(size == target)) Fail("size ", size, " does not broadcast to ", target);
  return false;
}

DType PromoteOperands(const OperandTypes& inputs, size_t first) {
  std::array<std::optional<DType>, 3> by_priority;
  for (size_t i = first; i < inputs.size(); ++i) {
    const Type& type = inputs[i];
    const bool number = type.is_number();
    const DType dtype = number && IsFloating(type.dtype()) ? DType::kFloat32 : type.dtype();
    std::optional<DType>& slot = by_priority[number ? 2 : static_cast<int>(type.rank() == 0)];
    slot = slot ? PromoteTypes(*slot, dtype) : dtype;
  }
  DType result = DType::kBool;
  for (const std::optional<DType>& dtype : by_priority) {
    if (!dtype || Category(*dtype) <= Category(result)) continue;
    result = IsFloating(result) ? ComplexDType(result) : *dtype;
  }
  return result;
}

DType ComputeType(const Signature& call) {
  const Promotion promotion = call.op.traits().pointwise;
  if (promotion == Promotion::kLogical) return DType::kBool;
  if (promotion == Promotion::kCast) return call.attr("dtype").dtype();
  const DType dtype = PromoteOperands(call.inputs, promotion == Promotion::kSelect ? 1 : 0);
  return promotion == Promotion::kFloating && !IsInexact(dtype) ? DType::kFloat32 : dtype;
}

Types PointwiseRule(const Signature& call) {
  const Promotion promotion = call.op.traits().pointwise;
  const DType dtype = promotion == Promotion::kCompare ? DType::kBool : ComputeType(call);
  if (promotion == Promotion::kNumeric && dtype == DType::kBool) Fail("it is not defined for bool");
  if (promotion == Promotion::kSelect && call.inputs[0].dtype() != DType::kBool) {
    Fail("the condition must be bool");
  }
  Shape shape = call.inputs[0].shape();
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    const Shape& other = call.inputs[i].shape();
    if (!other.empty() && !SameShape(shape, other)) shape = BroadcastShapes(shape, other);
  }
  Types types;
  types.emplace_back(dtype, std::move(shape));
  return types;
}

void ExpectEqual(const SymInt& a, const SymInt& b, const char* what) {
  if (!Expect(a == b)) Fail(what, " differ: ", a, " and ", b);
}

void ExpectEqual(const Shape& a, const Shape& b, const char* what) {
  if (!std::ranges::equal(a, b, [](const SymInt& x, const SymInt& y) { return Expect(x == y); })) {
    Fail(what, " differ: ", a, " and ", b);
  }
}

void ExpectValidShape(const Shape& shape) {
  for (const SymInt& size : shape) {
    if (!Expect(size >= 0)) Fail("the shape ", shape, " has a negative size");
  }
}

void ExpectSameDType(const Type& a, const Type& b) {
  if (a.dtype() != b.dtype()) Fail("dtypes differ: ", a.dtype(), " and ", b.dtype());
}

void ExpectFloating(const Type& type) {
  if (!IsFloating(type.dtype())) Fail("it needs a floating dtype, not ", type.dtype());
}

void ExpectInexact(const Type& type) {
  if (!IsComplex(type.dtype())) ExpectFloating(type);
}

void ExpectNotComplex(const OperandTypes& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (IsComplex(inputs[i].dtype())) Fail("it is not defined for complex numbers");
  }
}

bool IsEmulated(const Signature& call) {
  bool found = std::ranges::any_of(call.attrs, [](const Attr& attr) {
    const auto* dtype = std::get_if<DType>(&attr.value());
    return dtype != nullptr && IsEmulated(*dtype);
  });
  for (size_t i = 0; i < call.inputs.size(); ++i) found |= IsEmulated(call.inputs[i].dtype());
  const OpTraits& traits = call.op.traits();
  return found && !traits.never_emulated && !traits.structural &&
         call.op.kind() != Op::Kind::kCustom;
}

Dims WrapDims(const Dims& dims, int64_t rank) {
  Dims wrapped;
  for (const int64_t dim : dims) wrapped.push_back(WrapDim(dim, std::max<int64_t>(rank, 1)));
  std::ranges::sort(wrapped);
  const auto* repeat = std::ranges::adjacent_find(wrapped);
  if (repeat != wrapped.end()) Fail("dimension ", *repeat, " is given twice");
  return rank == 0 ? Dims() : wrapped;
}

Dims ReducedDims(const Dims& dims, int64_t rank) {
  if (!dims.empty()) return WrapDims(dims, rank);
  Dims all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

SliceBounds::SliceBounds(const SymInt& size, const Attr& start, const Attr& end, int64_t step) {
  if (step <= 0) Fail("the step must be positive, not ", step);
  const Bound first = start.is_none() ? Bound() : ReadBound(start.size(), size);
  const Bound stop = end.is_none() ? Bound{0, true} : ReadBound(end.size(), size);
  this->start = first.Clamped(size);
  length = (sym_max(Span(first, stop, size), 0) - 1) / step + 1;
}

}  // namespace isotrace
