// The rewrite rules for division, remainder, min, max and comparison of sizes.
#include <numeric>

#include "isotrace/ir/error.h"
#include "isotrace/ir/sizes/bounds.h"
#include "isotrace/ir/sizes/polynomial.h"

namespace isotrace {
namespace {

using internal::Algebra;
using internal::Atom;
using internal::Bounds;
using internal::DivideExactly;
using internal::FloorQuotient;
using internal::Term;
using Kind = Atom::Kind;
using Relation = SymBool::Relation;

// The terms of `x` over `divisor`, which divides each of their coefficients.
SymInt TermsOver(const SymInt& x, int64_t divisor) {
  return DivideExactly(x - Algebra::Constant(x), divisor).value_or(0);
}

// A q that takes the evident multiples of `b` out of `a`, leaving a - q * b.
SymInt EvidentQuotient(const SymInt& a, const SymInt& b) {
  if (std::optional<SymInt> exact = DivideExactly(a, b)) return *std::move(exact);
  SymInt quotient = b.is_constant() ? FloorQuotient(Algebra::Constant(a), b.value()) : 0;
  for (const Term& term : Algebra::Terms(a)) {
    quotient += DivideExactly(Algebra::Sum({term}), b).value_or(0);
  }
  return quotient;
}

// a // b, if it has one value over the ranges of the symbols.
std::optional<int64_t> FixedQuotient(const SymInt& a, const SymInt& b) {
  const Range range = internal::FloorDivRanges(a.range(), b.range());
  if (range.min == range.max) return range.min;
  if (Bounds().ProvesNonNegative(a) && Bounds().ProvesNonNegative(b - a - 1)) return 0;
  return std::nullopt;
}

// `a` holds no evident multiple of `b`.
SymInt DivideRest(const SymInt& a, const SymInt& b) {
  if (a.Is(0)) return 0;
  if (const std::optional<int64_t> fixed = FixedQuotient(a, b)) return *fixed;
  // (g*x) // (g*y) = x // y, for a symbolic g.
  if (Algebra::Terms(b).size() == 1 && Algebra::Constant(b) == 0) {
    for (const internal::AtomPtr& factor : Algebra::Terms(b)[0].factors) {
      const SymInt common = Algebra::FromAtom(factor);
      if (const auto left = DivideExactly(a, common)) {
        return *left / DivideExactly(b, common).value_or(1);
      }
    }
  }
  // (g*x + c) // (g*y) = (x + c // g) // y, for a positive integer g and a positive y.
  const int64_t constant = Algebra::Constant(a);
  const int64_t common = std::gcd(internal::CommonCoefficient(a),
                                  std::gcd(internal::CommonCoefficient(b), Algebra::Constant(b)));
  if (common > 1 && b.range().min >= 0) {
    return (TermsOver(a, common) + FloorQuotient(constant, common)) /
           DivideExactly(b, common).value_or(1);
  }
  // (x // m + c) // n = (x + c*m) // (m*n).
  const SymInt terms = a - constant;
  const Atom* inner = Algebra::SoleAtom(terms);
  if (inner && inner->kind == Kind::kFloorDiv && inner->right.is_constant() && b.is_constant()) {
    return (inner->left + constant * inner->right) / (inner->right * b);
  }
  return Algebra::NewAtom(Kind::kFloorDiv, a, b);
}

SymInt Extremum(Kind kind, const SymInt& a, const SymInt& b) {
  if (Bounds().ProvesNonNegative(b - a)) return kind == Kind::kMin ? a : b;
  if (Bounds().ProvesNonNegative(a - b)) return kind == Kind::kMin ? b : a;
  return internal::Compare(a, b) > 0 ? Algebra::NewAtom(kind, a, b) : Algebra::NewAtom(kind, b, a);
}

// Rewrites d * (a // d) as a - a % d, so that divisibility has one spelling.
SymInt WithRemainders(SymInt x) {
  const SymInt original = x;
  for (const Term& term : Algebra::Terms(original)) {
    const Atom& atom = *term.factors[0];
    if (term.factors.size() != 1 || atom.kind != Kind::kFloorDiv) continue;
    if (const auto times = DivideExactly(term.coefficient, atom.right)) {
      x += *times * (atom.left - atom.left % atom.right) - Algebra::Sum({term});
    }
  }
  return x;
}

// min(a, b) == a means b - a >= 0, and likewise for max. Returns that difference.
std::optional<SymInt> AsInequality(const SymInt& x) {
  for (const Term& term : Algebra::Terms(x)) {
    const Atom& atom = *term.factors[0];
    if (term.factors.size() != 1 || (atom.kind != Kind::kMin && atom.kind != Kind::kMax)) continue;
    const SymInt rest = x - Algebra::Sum({term});
    const SymInt difference =
        atom.kind == Kind::kMin ? atom.right - atom.left : atom.left - atom.right;
    if ((rest + term.coefficient * atom.left).Is(0)) return difference;
    if ((rest + term.coefficient * atom.right).Is(0)) return -difference;
  }
  return std::nullopt;
}

bool Holds(int64_t value, Relation relation) {
  return relation == Relation::kAtLeast ? value >= 0
                                        : (value == 0) == (relation == Relation::kEqual);
}

}  // namespace

SymInt operator/(const SymInt& a, const SymInt& b) {
  if (b.Is(0)) Fail("a size is divided by zero");
  if (b.is_constant() && b.value() < 0) return -a / -b;
  if (a.is_constant() && b.is_constant()) return FloorQuotient(a.value(), b.value());
  const SymInt quotient = EvidentQuotient(a, b);
  return quotient + DivideRest(a - quotient * b, b);
}

SymInt operator%(const SymInt& a, const SymInt& b) {
  if (b.Is(0)) Fail("a size is divided by zero");
  if (b.is_constant() && b.value() < 0) return -(-a % -b);
  if (a.is_constant() && b.is_constant()) return internal::FloorRemainder(a.value(), b.value());
  const SymInt rest = a - EvidentQuotient(a, b) * b;
  if (rest.Is(0)) return 0;
  if (const std::optional<int64_t> fixed = FixedQuotient(rest, b)) return rest - *fixed * b;
  // (x % (k*b)) % b = x % b.
  const Atom* inner = Algebra::SoleAtom(rest);
  if (inner && inner->kind == Kind::kMod && DivideExactly(inner->right, b)) return inner->left % b;
  return Algebra::NewAtom(Kind::kMod, rest, b);
}

SymInt sym_min(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  return Extremum(Kind::kMin, a, b);
}

SymInt sym_max(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  return Extremum(Kind::kMax, a, b);
}

SymInt internal::Evaluate(Kind kind, const SymInt& left, const SymInt& right) {
  if (kind == Kind::kFloorDiv) return left / right;
  if (kind == Kind::kMod) return left % right;
  return kind == Kind::kMin ? sym_min(left, right) : sym_max(left, right);
}

SymBool::SymBool(const SymInt& expression, Relation relation) {
  const bool equality = relation != Relation::kAtLeast;
  const SymInt x = equality && !expression.is_constant() ? WithRemainders(expression) : expression;
  const std::optional<bool> proved =
      x.is_constant() ? Holds(x.value(), relation) : Bounds().Prove(x, relation);
  if (proved) {
    *this = SymBool(*proved);
    return;
  }
  int64_t common = internal::CommonCoefficient(x);
  if (equality) {
    if (Algebra::Constant(x) % common != 0) {
      *this = SymBool(relation == Relation::kNotEqual);
      return;
    }
    if (const std::optional<SymInt> difference = AsInequality(x)) {
      *this = relation == Relation::kEqual ? *difference >= 0 : *difference < 0;
      return;
    }
    if (Algebra::Terms(x)[0].coefficient < 0) common = -common;
  }
  expression_ =
      common == 1 ? x : TermsOver(x, common) + FloorQuotient(Algebra::Constant(x), common);
  relation_ = relation;
  // Dividing can bring a proof within reach, and the form must be one that stays when read again.
  if (common > 1 || common < -1) *this = SymBool(expression_, relation);
}

SymBool SymBool::operator!() const {
  if (is_constant()) return SymBool(!expression_.Is(0));
  if (relation_ == Relation::kAtLeast) return expression_ < 0;
  return {expression_, relation_ == Relation::kEqual ? Relation::kNotEqual : Relation::kEqual};
}

// Integers are compared directly: it is quick, and their difference could overflow.
SymBool operator==(const SymInt& a, const SymInt& b) {
  if (a.Is(b)) return SymBool(true);
  return a.is_constant() && b.is_constant() ? SymBool(false) : SymBool(a - b, Relation::kEqual);
}

SymBool operator>=(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return SymBool(a.value() >= b.value());
  return {a - b, Relation::kAtLeast};
}

SymBool operator!=(const SymInt& a, const SymInt& b) { return !(a == b); }
SymBool operator<=(const SymInt& a, const SymInt& b) { return b >= a; }
SymBool operator>(const SymInt& a, const SymInt& b) { return b < a; }

SymBool operator<(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant()) return SymBool(a.value() < b.value());
  return {b - a - 1, Relation::kAtLeast};
}

}  // namespace isotrace
