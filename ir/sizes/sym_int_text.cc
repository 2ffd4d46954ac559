// Prints sizes and conditions, with Python's operators and precedence.
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "isotrace/ir/sizes/polynomial.h"

namespace isotrace {
namespace {

using internal::Algebra;
using internal::Atom;
using internal::Term;
using Namer = absl::FunctionRef<std::string(const Symbol&)>;

bool IsInfix(const Atom& atom) {
  return atom.kind == Atom::Kind::kFloorDiv || atom.kind == Atom::Kind::kMod;
}

std::string OperandText(const SymInt& x, Namer name) {
  const Atom* atom = Algebra::SoleAtom(x);
  const bool bare = atom != nullptr ? !IsInfix(*atom) : x.is_constant() && x.value() >= 0;
  return bare ? x.ToString(name) : absl::StrCat("(", x.ToString(name), ")");
}

std::string AtomText(const internal::AtomPtr& atom, Namer name) {
  if (atom->kind == Atom::Kind::kSymbol) return name(Algebra::ToSymbol(atom));
  if (IsInfix(*atom)) {
    return absl::StrCat(OperandText(atom->left, name),
                        atom->kind == Atom::Kind::kMod ? " % " : " // ",
                        OperandText(atom->right, name));
  }
  return absl::StrCat(atom->kind == Atom::Kind::kMin ? "min(" : "max(", atom->left.ToString(name),
                      ", ", atom->right.ToString(name), ")");
}

void AppendSign(bool negative, std::string& text) {
  if (text.empty()) {
    text += negative ? "-" : "";
  } else {
    text += negative ? " - " : " + ";
  }
}

void AppendTerm(const Term& term, Namer name, std::string& text) {
  // A leading minus sign binds tighter than // and %.
  const bool bare = term.factors.size() == 1 &&
                    (term.coefficient == 1 || (term.coefficient == -1 && !text.empty()));
  AppendSign(term.coefficient < 0, text);
  if (std::abs(term.coefficient) != 1) absl::StrAppend(&text, std::abs(term.coefficient), "*");
  for (const internal::AtomPtr& factor : term.factors) {
    if (&factor != term.factors.data()) text += "*";
    const std::string part = AtomText(factor, name);
    text += IsInfix(*factor) && !bare ? absl::StrCat("(", part, ")") : part;
  }
}

}  // namespace

std::string SymInt::ToString(Namer name) const {
  if (is_constant()) return absl::StrCat(constant_);
  std::string text;
  for (const Term& term : *terms_) AppendTerm(term, name, text);
  if (constant_ != 0) {
    AppendSign(constant_ < 0, text);
    absl::StrAppend(&text, std::abs(constant_));
  }
  return text;
}

std::string SymInt::ToString() const {
  return ToString([](const Symbol& symbol) { return symbol.name(); });
}

std::string SymBool::ToString() const {
  if (is_constant()) return expression_.Is(0) ? "true" : "false";
  SymInt left;
  for (const Term& term : Algebra::Terms(expression_)) {
    if (term.coefficient > 0) left += Algebra::Sum({term});
  }
  if (left.Is(0)) {
    const int64_t limit = Algebra::Constant(expression_);
    return absl::StrCat(limit - expression_, " <= ", limit);
  }
  const char* relation = relation_ == Relation::kAtLeast ? " >= "
                         : relation_ == Relation::kEqual ? " == "
                                                         : " != ";
  return absl::StrCat(left, relation, left - expression_);
}

}  // namespace isotrace
