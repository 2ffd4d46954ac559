#include "isotrace/ir/sizes/polynomial.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <numeric>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/base/names.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/sizes/bounds.h"

namespace isotrace {
namespace internal {
namespace {

// The least int64 counts as overflow too, so that every value can be negated.
int64_t Checked(bool overflowed, int64_t result) {
  if (overflowed || result < -Range::kInfinity) Fail("a size overflows 64 bits");
  return result;
}

int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  const bool overflowed = __builtin_add_overflow(a, b, &sum);
  return Checked(overflowed, sum);
}

int64_t CheckedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  const bool overflowed = __builtin_mul_overflow(a, b, &product);
  return Checked(overflowed, product);
}

template <typename T>
int Order(const T& a, const T& b) {
  return a < b ? -1 : static_cast<int>(b < a);
}

bool AtomPrecedes(const AtomPtr& a, const AtomPtr& b) { return Compare(*a, *b) < 0; }

// Graded lexicographic order, which multiplication preserves, as long division needs.
int CompareFactors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return Order(b.factors.size(), a.factors.size());
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const int order = Compare(*a.factors[i], *b.factors[i])) return order;
  }
  return 0;
}

// The constant is the last term.
std::vector<Term> AllTerms(const SymInt& x) {
  const std::span<const Term> terms = Algebra::Terms(x);
  std::vector<Term> all(terms.begin(), terms.end());
  if (Algebra::Constant(x) != 0) all.push_back({Algebra::Constant(x), {}});
  return all;
}

int64_t Weight(std::span<const Term> terms) {
  int64_t weight = 0;
  for (const Term& term : terms) {
    for (const AtomPtr& factor : term.factors) weight += factor->weight;
  }
  return weight;
}

int Depth(const SymInt& x) {
  int depth = 0;
  for (const Term& term : Algebra::Terms(x)) {
    for (const AtomPtr& factor : term.factors) depth = std::max(depth, factor->depth);
  }
  return depth;
}

void CollectSymbols(const SymInt& x, std::vector<Symbol>& symbols) {
  for (const Term& term : Algebra::Terms(x)) {
    for (const AtomPtr& factor : term.factors) {
      if (factor->kind != Atom::Kind::kSymbol) {
        CollectSymbols(factor->left, symbols);
        CollectSymbols(factor->right, symbols);
      } else if (Symbol symbol = Algebra::ToSymbol(factor); !std::ranges::count(symbols, symbol)) {
        symbols.push_back(std::move(symbol));
      }
    }
  }
}

}  // namespace

int Compare(const Atom& a, const Atom& b) {
  if (&a == &b) return 0;
  if (a.kind != b.kind) return Order(a.kind, b.kind);
  if (a.kind != Atom::Kind::kSymbol) {
    const int order = Compare(a.left, b.left);
    return order != 0 ? order : Compare(a.right, b.right);
  }
  // Shorter names first, so that s2 comes before s10.
  if (a.name.size() != b.name.size()) return Order(a.name.size(), b.name.size());
  const int order = a.name.compare(b.name);
  return order != 0 ? order : Order(a.serial, b.serial);
}

int Compare(const SymInt& a, const SymInt& b) {
  const std::span<const Term> left = Algebra::Terms(a), right = Algebra::Terms(b);
  if (left.size() != right.size()) return Order(left.size(), right.size());
  for (size_t i = 0; i < left.size(); ++i) {
    if (const int order = CompareFactors(left[i], right[i])) return order;
    if (const int order = Order(left[i].coefficient, right[i].coefficient)) return order;
  }
  return Order(Algebra::Constant(a), Algebra::Constant(b));
}

SymInt Algebra::Sum(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return CompareFactors(a, b) < 0; });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = CheckedAdd(constant, term.coefficient);
    } else if (!merged.empty() && CompareFactors(merged.back(), term) == 0) {
      merged.back().coefficient = CheckedAdd(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  limits::kExpressionParts.Check(Weight(merged));
  SymInt sum = constant;
  if (!merged.empty()) sum.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return sum;
}

SymInt Algebra::NewAtom(Atom::Kind kind, const SymInt& left, const SymInt& right) {
  const int depth = 1 + std::max(Depth(left), Depth(right));
  limits::kExpressionDepth.Check(depth);
  return FromAtom(std::make_shared<const Atom>(Atom{
      .kind = kind,
      .left = left,
      .right = right,
      .range = OperationRange(kind, left.range(), right.range()),
      .hash = absl::HashOf(kind, left.Hash(), right.Hash()),
      .weight = 1 + Weight(Terms(left)) + Weight(Terms(right)),
      .depth = depth,
  }));
}

const Atom* Algebra::SoleAtom(const SymInt& x) {
  const std::span<const Term> terms = Terms(x);
  const bool sole = x.constant_ == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                    terms[0].factors.size() == 1;
  return sole ? terms[0].factors[0].get() : nullptr;
}

SymInt MapAtoms(const SymInt& x, absl::FunctionRef<SymInt(const AtomPtr&)> replace) {
  if (Algebra::SoleAtom(x)) return replace(Algebra::Terms(x)[0].factors[0]);
  SymInt sum = Algebra::Constant(x);
  for (const Term& term : Algebra::Terms(x)) {
    SymInt product = term.coefficient;
    for (const AtomPtr& factor : term.factors) product *= replace(factor);
    sum += product;
  }
  return sum;
}

int64_t CommonCoefficient(const SymInt& x) {
  int64_t divisor = 0;
  for (const Term& term : Algebra::Terms(x)) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

std::optional<SymInt> DivideExactly(const SymInt& a, const SymInt& b) {
  if (b.Is(1)) return a;
  if (b.Is(-1)) return -a;
  const Term divisor = AllTerms(b).front();
  SymInt quotient;
  for (SymInt rest = a; !rest.Is(0);) {
    const Term leading = AllTerms(rest).front();
    if (leading.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(leading.factors, divisor.factors, AtomPrecedes)) {
      return std::nullopt;
    }
    Term step{leading.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(leading.factors, divisor.factors, std::back_inserter(step.factors),
                                AtomPrecedes);
    const SymInt part = Algebra::Sum({std::move(step)});
    quotient += part;
    rest -= part * b;
  }
  return quotient;
}

}  // namespace internal

using internal::Algebra;
using internal::Atom;
using internal::AtomPtr;
using internal::Term;

Symbol::Symbol(std::string name, Range range) {
  if (!IsIdentifier(name) || IsReservedWord(name)) {
    Fail("'", absl::CHexEscape(name), "' cannot name a size: use letters, digits and underscores");
  }
  if (range.empty()) Fail("the range ", range.ToString(), " of size ", name, " is empty");
  static std::atomic<uint64_t> count = 0;
  const uint64_t serial = ++count;
  atom_ = std::make_shared<const Atom>(Atom{.name = std::move(name),
                                            .serial = serial,
                                            .range = internal::Intersect(range, Range::All()),
                                            .hash = absl::HashOf(serial)});
}

const std::string& Symbol::name() const { return atom_->name; }
Range Symbol::range() const { return atom_->range; }

SymInt::SymInt(const Symbol& symbol)
    : terms_(std::make_shared<const std::vector<Term>>(1, Term{1, {Algebra::ToAtom(symbol)}})) {}

std::optional<Symbol> SymInt::symbol() const {
  const Atom* atom = Algebra::SoleAtom(*this);
  if (atom == nullptr || atom->kind != Atom::Kind::kSymbol) return std::nullopt;
  return Algebra::ToSymbol(terms_->front().factors[0]);
}

std::vector<Symbol> SymInt::symbols() const {
  std::vector<Symbol> symbols;
  internal::CollectSymbols(*this, symbols);
  return symbols;
}

Range SymInt::range() const { return internal::Bounds().RangeOf(*this); }

SymInt SymInt::Substitute(absl::FunctionRef<SymInt(const Symbol&)> lookup) const {
  if (is_constant()) return *this;
  return internal::MapAtoms(*this, [&](const AtomPtr& atom) {
    if (atom->kind == Atom::Kind::kSymbol) return lookup(Algebra::ToSymbol(atom));
    const SymInt left = atom->left.Substitute(lookup);
    return internal::Evaluate(atom->kind, left, atom->right.Substitute(lookup));
  });
}

bool SymInt::HasSameTerms(const SymInt& other) const {
  return internal::Compare(*this, other) == 0;
}

size_t SymInt::Hash() const {
  size_t hash = absl::HashOf(constant_);
  for (const Term& term : Algebra::Terms(*this)) {
    hash = absl::HashOf(hash, term.coefficient);
    for (const AtomPtr& factor : term.factors) hash = absl::HashOf(hash, factor->hash);
  }
  return hash;
}

SymInt operator+(const SymInt& a, const SymInt& b) {
  if (a.is_constant() || b.is_constant()) {
    SymInt sum = a.is_constant() ? b : a;
    sum.constant_ = internal::CheckedAdd(a.constant_, b.constant_);
    return sum;
  }
  std::vector<Term> terms = *a.terms_;
  terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
  return Algebra::Sum(std::move(terms), internal::CheckedAdd(a.constant_, b.constant_));
}

SymInt operator*(const SymInt& a, const SymInt& b) {
  if (a.is_constant() && b.is_constant())
    return internal::CheckedMultiply(a.constant_, b.constant_);
  if (a.is_constant()) return b * a;
  if (b.Is(0) || b.Is(1)) return b.Is(0) ? b : a;
  if (b.is_constant()) {
    // Scaling keeps the order of the terms.
    auto terms = std::make_shared<std::vector<Term>>(*a.terms_);
    for (Term& term : *terms)
      term.coefficient = internal::CheckedMultiply(term.coefficient, b.constant_);
    SymInt scaled = internal::CheckedMultiply(a.constant_, b.constant_);
    scaled.terms_ = std::move(terms);
    return scaled;
  }
  const std::vector<Term> left = internal::AllTerms(a), right = internal::AllTerms(b);
  limits::kExpressionParts.Check(std::ssize(left) * std::ssize(right));
  std::vector<Term> terms;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& product =
          terms.emplace_back(Term{internal::CheckedMultiply(x.coefficient, y.coefficient)});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors),
                         internal::AtomPrecedes);
    }
  }
  return Algebra::Sum(std::move(terms));
}

SymInt SymInt::operator-() const { return *this * -1; }

SymInt operator-(const SymInt& a, const SymInt& b) { return a.Is(b) ? SymInt(0) : a + -b; }

}  // namespace isotrace
