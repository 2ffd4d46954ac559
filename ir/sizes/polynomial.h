// The canonical form behind SymInt: a sorted sum of products of atoms.
#ifndef ISOTRACE_IR_SIZES_POLYNOMIAL_H_
#define ISOTRACE_IR_SIZES_POLYNOMIAL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/ir/sym_int.h"

namespace isotrace::internal {

// What a polynomial cannot take apart: a symbol, or an operation on `left` and `right`.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMod, kMin, kMax };

  Kind kind = Kind::kSymbol;
  std::string name;
  uint64_t serial = 0;  // Orders symbols of one name.
  SymInt left, right;
  Range range;
  size_t hash = 0;
  int64_t weight = 1;  // The number of atoms in the written-out form.
  int depth = 0;
};
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient = 0;
  std::vector<AtomPtr> factors;  // Sorted, with repeats for powers.
};

// Total orders that depend on names alone, so that a graph always prints the same.
int Compare(const Atom& a, const Atom& b);
int Compare(const SymInt& a, const SymInt& b);

struct Algebra {
  static int64_t Constant(const SymInt& x) { return x.constant_; }
  // Highest degree first.
  static std::span<const Term> Terms(const SymInt& x) {
    return x.terms_ ? std::span<const Term>(*x.terms_) : std::span<const Term>();
  }
  // Sorts and merges `terms`. A term may have no factors.
  static SymInt Sum(std::vector<Term> terms, int64_t constant = 0);
  static SymInt FromAtom(AtomPtr atom) { return Sum({{1, {std::move(atom)}}}); }
  // The operation as it stands, with no simplification.
  static SymInt NewAtom(Atom::Kind kind, const SymInt& left, const SymInt& right);
  // Null unless `x` is one atom and nothing else.
  static const Atom* SoleAtom(const SymInt& x);

  static Symbol ToSymbol(AtomPtr atom) { return Symbol(std::move(atom)); }
  static const AtomPtr& ToAtom(const Symbol& symbol) { return symbol.atom_; }
};

// The operation of an atom of this kind, simplified.
SymInt Evaluate(Atom::Kind kind, const SymInt& left, const SymInt& right);

// Rebuilds `x` with each of its outermost atoms replaced.
SymInt MapAtoms(const SymInt& x, absl::FunctionRef<SymInt(const AtomPtr&)> replace);

// The greatest common divisor of the terms' coefficients, or 0 for a constant.
int64_t CommonCoefficient(const SymInt& x);

// The polynomial q with q * b = a, if there is one. `b` is not 0.
std::optional<SymInt> DivideExactly(const SymInt& a, const SymInt& b);

}  // namespace isotrace::internal

#endif  // ISOTRACE_IR_SIZES_POLYNOMIAL_H_
