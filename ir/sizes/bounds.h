// Range reasoning: what can be proved about the sign and extent of a size.
#ifndef ISOTRACE_IR_SIZES_BOUNDS_H_
#define ISOTRACE_IR_SIZES_BOUNDS_H_

#include <optional>
#include <set>
#include <unordered_map>

#include "isotrace/ir/sizes/polynomial.h"

namespace isotrace::internal {

Range OperationRange(Atom::Kind kind, Range left, Range right);

// Reasons from the symbols' declared ranges and from the conditions that it has learnt. It is
// sound but incomplete: what it cannot prove costs a guard.
class Bounds {
 public:
  void Learn(const SymBool& condition);

  Range RangeOf(const SymInt& x) const;
  bool ProvesNonNegative(const SymInt& x) const { return ProvesNonNegative(x, kSearchDepth); }
  // The truth of `x RELATION 0`, if it follows.
  std::optional<bool> Prove(const SymInt& x, SymBool::Relation relation) const;

 private:
  // Each level opens one atom, and at most doubles the work.
  static constexpr int kSearchDepth = 4;

  struct Fact {
    SymInt base;  // No constant, coprime coefficients, and a positive leading one.
    Range range = Range::All();
    std::set<int64_t> excluded;
  };

  bool ProvesNonNegative(const SymInt& x, int depth) const;
  bool ProvesByOpening(const SymInt& x, const Term& term, int depth) const;
  Range RangeOf(const Atom& atom) const;
  const Fact* Find(const SymInt& base) const;
  Fact& FindOrAdd(const SymInt& base);

  // By the hash of the base, or of its atom if it is one, so that an atom is looked up as it is.
  std::unordered_multimap<size_t, Fact> facts_;
};

}  // namespace isotrace::internal

#endif  // ISOTRACE_IR_SIZES_BOUNDS_H_
