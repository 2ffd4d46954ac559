#include "isotrace/ir/sizes/bounds.h"

#include <algorithm>

#include "isotrace/ir/error.h"

namespace isotrace::internal {
namespace {

using Relation = SymBool::Relation;

// x = scale * base + offset, with `base` in the form that facts are stored in.
struct Scaled {
  explicit Scaled(const SymInt& x)
      : scale(Algebra::Terms(x)[0].coefficient < 0 ? -CommonCoefficient(x) : CommonCoefficient(x)),
        offset(Algebra::Constant(x)),
        base(DivideExactly(x - offset, scale).value_or(0)) {}

  int64_t scale;
  int64_t offset;
  SymInt base;
};

size_t KeyOf(const SymInt& base) {
  const Atom* atom = Algebra::SoleAtom(base);
  return atom != nullptr ? atom->hash : base.Hash();
}

template <typename Facts>
auto* FindIn(Facts& facts, const SymInt& base) {
  auto [entry, end] = facts.equal_range(KeyOf(base));
  while (entry != end && !entry->second.base.Is(base)) ++entry;
  return entry != end ? &entry->second : nullptr;
}

}  // namespace

Range OperationRange(Atom::Kind kind, Range left, Range right) {
  switch (kind) {
    case Atom::Kind::kFloorDiv:
      return FloorDivRanges(left, right);
    case Atom::Kind::kMod:
      return ModRanges(left, right);
    case Atom::Kind::kMin:
      return {std::min(left.min, right.min), std::min(left.max, right.max)};
    case Atom::Kind::kMax:
      return {std::max(left.min, right.min), std::max(left.max, right.max)};
    case Atom::Kind::kSymbol:
      break;
  }
  return Range::All();
}

const Bounds::Fact* Bounds::Find(const SymInt& base) const { return FindIn(facts_, base); }

Bounds::Fact& Bounds::FindOrAdd(const SymInt& base) {
  Fact* known = FindIn(facts_, base);
  return known != nullptr ? *known : facts_.emplace(KeyOf(base), Fact{.base = base})->second;
}

void Bounds::Learn(const SymBool& condition) {
  if (condition.is_constant()) return;
  // A SymBool's coefficients are coprime, so the scale is 1 or -1.
  const Scaled x(condition.expression());
  const int64_t root = -x.offset * x.scale;
  Fact& fact = FindOrAdd(x.base);

  Range range = RangeOf(x.base);
  if (condition.relation() == Relation::kNotEqual) {
    fact.excluded.insert(root);
  } else {
    const bool equal = condition.relation() == Relation::kEqual;
    if (equal || x.scale > 0) range.min = std::max(range.min, root);
    if (equal || x.scale < 0) range.max = std::min(range.max, root);
  }
  while (range.min < range.max && fact.excluded.contains(range.min)) ++range.min;
  while (range.min < range.max && fact.excluded.contains(range.max)) --range.max;
  fact.range = range;
}

Range Bounds::RangeOf(const Atom& atom) const {
  if (facts_.empty()) return atom.range;
  Range range = atom.range;
  if (atom.kind != Atom::Kind::kSymbol) {
    range = Intersect(range, OperationRange(atom.kind, RangeOf(atom.left), RangeOf(atom.right)));
  }
  for (auto [entry, end] = facts_.equal_range(atom.hash); entry != end; ++entry) {
    const Fact& fact = entry->second;
    const Atom* subject = Algebra::SoleAtom(fact.base);
    if (subject != nullptr && Compare(*subject, atom) == 0) return Intersect(range, fact.range);
  }
  return range;
}

Range Bounds::RangeOf(const SymInt& x) const {
  Range range = Range::Exactly(Algebra::Constant(x));
  for (const Term& term : Algebra::Terms(x)) {
    Range product = Range::Exactly(term.coefficient);
    for (const AtomPtr& factor : term.factors) product = MultiplyRanges(product, RangeOf(*factor));
    range = AddRanges(range, product);
  }
  // RangeOf(atom) has used the facts about a single atom already.
  const std::span<const Term> terms = Algebra::Terms(x);
  if (facts_.empty() || terms.empty() || (terms.size() == 1 && terms[0].factors.size() == 1))
    return range;
  const Scaled scaled(x);
  const Fact* fact = Find(scaled.base);
  if (fact == nullptr) return range;
  return Intersect(range, AddRanges(MultiplyRanges(fact->range, Range::Exactly(scaled.scale)),
                                    Range::Exactly(scaled.offset)));
}

bool Bounds::ProvesNonNegative(const SymInt& x, int depth) const {
  const Range range = RangeOf(x);
  if (range.min >= 0) return true;
  if (range.max < 0 || depth == 0) return false;
  // Intervals treat terms as independent. Opening an atom lets its parts cancel with the rest.
  // Atoms that are operations sort last.
  const std::span<const Term> terms = Algebra::Terms(x);
  const Term& last = terms.back();
  try {
    return last.factors.size() == 1 && ProvesByOpening(x, last, depth - 1);
  } catch (const Error&) {
    return false;  // The attempt overflowed, which says nothing against `x` itself.
  }
}

bool Bounds::ProvesByOpening(const SymInt& x, const Term& term, int depth) const {
  const Atom& atom = *term.factors[0];
  if (atom.kind == Atom::Kind::kSymbol) return false;
  const int64_t scale = term.coefficient;
  const SymInt rest = x - Algebra::Sum({term});
  const auto holds_with = [&](const SymInt& value) {
    return ProvesNonNegative(rest + scale * value, depth);
  };
  switch (atom.kind) {
    case Atom::Kind::kMin:
    case Atom::Kind::kMax:
      return (scale > 0) == (atom.kind == Atom::Kind::kMin)
                 ? holds_with(atom.left) && holds_with(atom.right)
                 : holds_with(atom.left) || holds_with(atom.right);
    case Atom::Kind::kMod:
      if (RangeOf(atom.right).min < 0) return false;
      if (scale > 0) return holds_with(0);
      return holds_with(atom.right - 1) || (RangeOf(atom.left).min >= 0 && holds_with(atom.left));
    default: {
      // a - (d - 1) <= d * (a // d) <= a. The sum is an integer, so it is enough to exceed -1.
      // Large divisors are left alone, because the products could overflow.
      if (!atom.right.is_constant() || atom.right.value() > (1 << 12)) return false;
      const SymInt& divisor = atom.right;
      const SymInt bound = scale > 0 ? atom.left - (divisor - 1) : atom.left;
      return ProvesNonNegative(rest * divisor + scale * bound + (divisor - 1), depth);
    }
  }
}

std::optional<bool> Bounds::Prove(const SymInt& x, Relation relation) const {
  // Each question goes to the range first, and to the costly search only if there is an atom to
  // open.
  const Range range = RangeOf(x);
  const bool opens =
      !x.is_constant() && Algebra::Terms(x).back().factors[0]->kind != Atom::Kind::kSymbol;
  const auto at_least = [&](int64_t n) {
    return range.min >= n || (opens && ProvesNonNegative(x - n));
  };
  const auto at_most = [&](int64_t n) {
    return range.max <= n || (opens && ProvesNonNegative(n - x));
  };
  if (relation == Relation::kAtLeast) {
    if (at_least(0)) return true;
    if (at_most(-1)) return false;
    return std::nullopt;
  }
  const bool wants_equal = relation == Relation::kEqual;
  if (at_least(1) || at_most(-1)) return !wants_equal;
  if (at_least(0) && at_most(0)) return wants_equal;
  if (facts_.empty()) return std::nullopt;
  const Scaled scaled(x);
  const Fact* fact = Find(scaled.base);
  if (fact != nullptr && scaled.offset % scaled.scale == 0 &&
      fact->excluded.contains(-scaled.offset / scaled.scale)) {
    return !wants_equal;
  }
  return std::nullopt;
}

}  // namespace isotrace::internal
