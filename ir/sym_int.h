// Sizes: integers, or expressions over symbols in one canonical form.
#ifndef ISOTRACE_IR_SYM_INT_H_
#define ISOTRACE_IR_SYM_INT_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/ir/printable.h"
#include "isotrace/ir/range.h"

namespace isotrace {

class SymBool;

namespace internal {
struct Atom;
struct Term;
struct Algebra;
}  // namespace internal

// An unknown integer. Each constructed symbol differs from every other, whatever its name.
class Symbol {
 public:
  // Throws unless `name` is an identifier.
  explicit Symbol(std::string name, Range range = {});

  const std::string& name() const;
  Range range() const;

  friend bool operator==(const Symbol&, const Symbol&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Symbol& symbol) {
    return H::combine(std::move(state), symbol.atom_.get());
  }

 private:
  friend struct internal::Algebra;
  explicit Symbol(std::shared_ptr<const internal::Atom> atom) : atom_(std::move(atom)) {}

  std::shared_ptr<const internal::Atom> atom_;
};

// An immutable integer expression. Arithmetic simplifies as it goes and records nothing, so
// reading and combining sizes leaves no mark on a trace. Overflow and division by 0 throw.
class SymInt {
 public:
  SymInt() = default;
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  SymInt(T value) : constant_(static_cast<int64_t>(value)) {}
  SymInt(const Symbol& symbol);

  bool is_constant() const { return terms_ == nullptr; }
  // The integer. A symbolic size takes its example's value, under a guard that fixes it.
  int64_t value() const { return is_constant() ? constant_ : Specialize(); }

  // The symbol, if this is one symbol and nothing else.
  std::optional<Symbol> symbol() const;
  // Each symbol that this mentions, once.
  std::vector<Symbol> symbols() const;
  // Bounds that follow from the symbols' declared ranges.
  Range range() const;

  // Replaces all symbols at once by what `lookup` gives for them.
  SymInt Substitute(absl::FunctionRef<SymInt(const Symbol&)> lookup) const;

  // Whether the two are the same expression. Unlike ==, this never makes a guard.
  bool Is(const SymInt& other) const {
    return constant_ == other.constant_ && (terms_ == other.terms_ || HasSameTerms(other));
  }
  size_t Hash() const;

  // "2*s0 + s1 // 4". The second form takes each symbol's text from `name`.
  std::string ToString() const;
  std::string ToString(absl::FunctionRef<std::string(const Symbol&)> name) const;

  // As in Python, / rounds down and % takes the sign of the divisor.
  friend SymInt operator+(const SymInt& a, const SymInt& b);
  friend SymInt operator-(const SymInt& a, const SymInt& b);
  friend SymInt operator*(const SymInt& a, const SymInt& b);
  friend SymInt operator/(const SymInt& a, const SymInt& b);
  friend SymInt operator%(const SymInt& a, const SymInt& b);
  SymInt operator-() const;
  SymInt& operator+=(const SymInt& other) { return *this = *this + other; }
  SymInt& operator-=(const SymInt& other) { return *this = *this - other; }
  SymInt& operator*=(const SymInt& other) { return *this = *this * other; }

  friend SymBool operator==(const SymInt& a, const SymInt& b);
  friend SymBool operator!=(const SymInt& a, const SymInt& b);
  friend SymBool operator<(const SymInt& a, const SymInt& b);
  friend SymBool operator<=(const SymInt& a, const SymInt& b);
  friend SymBool operator>(const SymInt& a, const SymInt& b);
  friend SymBool operator>=(const SymInt& a, const SymInt& b);

  ISOTRACE_PRINTABLE(SymInt);

 private:
  friend struct internal::Algebra;

  int64_t Specialize() const;
  bool HasSameTerms(const SymInt& other) const;

  // The value is constant_ plus the terms.
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<internal::Term>> terms_;
};

// Unlike std::min and std::max, these make no guard.
SymInt sym_min(const SymInt& a, const SymInt& b);
SymInt sym_max(const SymInt& a, const SymInt& b);

// A comparison of sizes, in the canonical form `expression RELATION 0`.
class SymBool {
 public:
  enum class Relation : uint8_t { kEqual, kNotEqual, kAtLeast };

  explicit SymBool(bool value) : expression_(value ? 0 : 1) {}
  SymBool(const SymInt& expression, Relation relation);

  // Branching on a symbolic condition takes the example's answer, and guards the trace with it.
  operator bool() const { return is_constant() ? expression_.Is(0) : Decide(); }
  SymBool operator!() const;

  bool is_constant() const { return expression_.is_constant(); }
  const SymInt& expression() const { return expression_; }
  Relation relation() const { return relation_; }

  SymBool Substitute(absl::FunctionRef<SymInt(const Symbol&)> lookup) const {
    return {expression_.Substitute(lookup), relation_};
  }
  bool Is(const SymBool& other) const {
    return relation_ == other.relation_ && expression_.Is(other.expression_);
  }
  // "s0 >= 4".
  std::string ToString() const;

  ISOTRACE_PRINTABLE(SymBool);

 private:
  bool Decide() const;

  SymInt expression_;
  Relation relation_ = Relation::kEqual;
};

// Requires `condition`, and returns false if it is known or seen to be false. Otherwise it becomes
// a guard of the trace. Unlike a branch this needs no example, so it suits sizes that depend on
// data.
[[nodiscard]] bool Expect(const SymBool& condition);

// Like Expect, but throws an error that shows the condition.
void Check(const SymBool& condition);

// Whether `condition` follows from declared ranges and the guards so far. Makes no guard.
bool IsKnown(const SymBool& condition);

}  // namespace isotrace

#endif  // ISOTRACE_IR_SYM_INT_H_
