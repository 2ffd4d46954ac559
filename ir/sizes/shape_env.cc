#include "isotrace/ir/shape_env.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/sizes/bounds.h"

namespace isotrace {
namespace {

using internal::Algebra;
using internal::Atom;
using SymbolMap = absl::flat_hash_map<Symbol, SymInt>;

thread_local ShapeEnv* current_env = nullptr;

struct ConditionHash {
  size_t operator()(const SymBool& condition) const { return condition.expression().Hash(); }
};
struct SameCondition {
  bool operator()(const SymBool& a, const SymBool& b) const { return a.Is(b); }
};

// Works on a SymInt or a SymBool.
template <typename Expression>
Expression Replace(const Expression& x, const SymbolMap& replacements) {
  if (replacements.empty()) return x;
  return x.Substitute([&](const Symbol& symbol) {
    const auto found = replacements.find(symbol);
    return found == replacements.end() ? SymInt(symbol) : found->second;
  });
}

// Solves `x == 0` for its last symbol that stands alone with a coefficient of 1 or -1.
std::optional<std::pair<Symbol, SymInt>> Solve(const SymInt& x) {
  for (const internal::Term& term : std::views::reverse(Algebra::Terms(x))) {
    const std::optional<Symbol> symbol = (Algebra::Sum({term}) * term.coefficient).symbol();
    if (!symbol) continue;
    SymInt value = *symbol - x * term.coefficient;
    if (!std::ranges::count(value.symbols(), *symbol)) return std::pair(*symbol, std::move(value));
  }
  return std::nullopt;
}

[[noreturn]] void FailWithoutExample(const ShapeEnv* env, const std::string& action,
                                     const SymInt& x) {
  for (const Symbol& symbol : x.symbols()) {
    if (env == nullptr || !env->Sees(symbol)) {
      Fail("cannot ", action, ": the size ", symbol.name(),
           " belongs to a trace that has ended or runs on another thread");
    }
  }
  Fail("cannot ", action,
       ": it depends on data or on a size with no example. Use Cond to keep both "
       "branches in the graph, or Check to state a condition that always holds");
}

}  // namespace

struct ShapeEnv::State {
  // Takes in a guard that has the replacements applied already.
  void Learn(const SymBool& condition);
  void Substitute(const Symbol& symbol, const SymInt& value);

  Policy policy = Policy::kCheckExamples;
  const ShapeEnv* enclosing = nullptr;
  SymbolMap examples;

  absl::flat_hash_map<std::string, Symbol> symbols;
  absl::flat_hash_map<std::string, int64_t> next_number;

  std::vector<SymBool> guards;
  absl::flat_hash_set<SymBool, ConditionHash, SameCondition> guard_set;
  SymbolMap replacements;  // From equalities. No replacement mentions a replaced symbol.
  internal::Bounds bounds;

  // What has to be rewritten once a symbol is replaced, so that the rest can be left alone.
  struct Mentions {
    std::vector<SymBool> conditions;
    absl::flat_hash_set<Symbol> replaced;
  };
  absl::flat_hash_map<Symbol, Mentions> mentions;
};

void ShapeEnv::State::Learn(const SymBool& condition) {
  bounds.Learn(condition);
  if (condition.relation() == SymBool::Relation::kEqual) {
    if (const auto solution = Solve(condition.expression()))
      return Substitute(solution->first, solution->second);
  }
  for (const Symbol& symbol : condition.expression().symbols())
    mentions[symbol].conditions.push_back(condition);
}

void ShapeEnv::State::Substitute(const Symbol& symbol, const SymInt& value) {
  Mentions affected = std::exchange(mentions[symbol], {});
  const SymbolMap step = {{symbol, value}};
  for (const Symbol& other : affected.replaced)
    replacements.at(other) = Replace(replacements.at(other), step);
  replacements.emplace(symbol, value);
  affected.replaced.insert(symbol);

  // What was known of the replaced symbol now holds for its replacement.
  const Range range = bounds.RangeOf(symbol);
  if (range.min > -Range::kInfinity) bounds.Learn(value >= range.min);
  if (range.max < Range::kInfinity) bounds.Learn(value <= range.max);
  absl::flat_hash_set<SymBool, ConditionHash, SameCondition> seen;
  std::vector<SymBool> conditions;
  for (const SymBool& before : affected.conditions) {
    const SymBool condition = Replace(before, replacements);
    if (condition.is_constant() || !seen.insert(condition).second) continue;
    bounds.Learn(condition);
    conditions.push_back(condition);
  }
  for (const Symbol& heir : value.symbols()) {
    Mentions& inherited = mentions[heir];
    inherited.conditions.insert(inherited.conditions.end(), conditions.begin(), conditions.end());
    inherited.replaced.insert(affected.replaced.begin(), affected.replaced.end());
  }
}

ShapeEnv::Scope::Scope(ShapeEnv* env) : previous_(std::exchange(current_env, env)) {}
ShapeEnv::Scope::~Scope() { current_env = previous_; }

ShapeEnv::ShapeEnv() : state_(std::make_unique<State>()) {}
ShapeEnv::ShapeEnv(const ShapeEnv& other) : state_(std::make_unique<State>(*other.state_)) {}
ShapeEnv::~ShapeEnv() = default;

ShapeEnv* ShapeEnv::Current() { return current_env; }

void ShapeEnv::set_policy(Policy policy) { state_->policy = policy; }
void ShapeEnv::set_enclosing(const ShapeEnv* enclosing) { state_->enclosing = enclosing; }

void ShapeEnv::Close() {
  state_->enclosing = nullptr;
  state_->examples.clear();
}

Symbol ShapeEnv::NewSymbol(std::string_view prefix, Range range) {
  int64_t& number = state_->next_number[prefix];
  while (state_->symbols.contains(absl::StrCat(prefix, number))) ++number;
  Symbol symbol(absl::StrCat(prefix, number), range);
  Adopt(symbol);
  return symbol;
}

void ShapeEnv::Adopt(const Symbol& symbol) {
  if (state_->symbols.try_emplace(symbol.name(), symbol).first->second != symbol) {
    Fail("two different sizes are named ", symbol.name());
  }
}

bool ShapeEnv::Owns(const Symbol& symbol) const {
  const auto found = state_->symbols.find(symbol.name());
  return found != state_->symbols.end() && found->second == symbol;
}

bool ShapeEnv::Sees(const Symbol& symbol) const {
  return Owns(symbol) || (state_->enclosing != nullptr && state_->enclosing->Sees(symbol));
}

void ShapeEnv::SetExample(const Symbol& symbol, SymInt example) {
  state_->examples.insert_or_assign(symbol, std::move(example));
}

void ShapeEnv::Assume(const SymBool& condition) {
  if (Known(condition) == true) return;
  state_->guards.push_back(condition);
  state_->guard_set.insert(condition);
  state_->bounds.Learn(condition);
  state_->Learn(Replace(condition, state_->replacements));
}

const std::vector<SymBool>& ShapeEnv::guards() const { return state_->guards; }

std::optional<bool> ShapeEnv::Known(const SymBool& condition) const {
  if (condition.is_constant()) return static_cast<bool>(condition);
  if (state_->guards.empty()) return std::nullopt;
  if (state_->guard_set.contains(condition)) return true;
  const auto direct = state_->bounds.Prove(condition.expression(), condition.relation());
  if (direct) return direct;
  const SymBool simple(Simplify(condition.expression()), condition.relation());
  if (simple.is_constant()) return static_cast<bool>(simple);
  return state_->bounds.Prove(simple.expression(), simple.relation());
}

std::optional<bool> ShapeEnv::OnExamples(const SymBool& condition) const {
  if (const std::optional<bool> known = Known(condition)) return known;
  for (const SymInt& x : {condition.expression(), Simplify(condition.expression())}) {
    const SymBool example(Replace(x, state_->examples), condition.relation());
    if (example.is_constant()) return static_cast<bool>(example);
    if (state_->enclosing == nullptr) continue;
    if (const std::optional<bool> outer = state_->enclosing->OnExamples(example)) return outer;
  }
  return std::nullopt;
}

SymInt ShapeEnv::ExampleOf(const SymInt& size) const {
  SymInt example = Replace(size, state_->examples);
  if (!example.is_constant()) example = Replace(Simplify(size), state_->examples);
  return state_->enclosing != nullptr ? state_->enclosing->ExampleOf(example) : example;
}

SymInt ShapeEnv::Simplify(const SymInt& size) const {
  if (size.is_constant() || state_->guards.empty()) return size;
  const internal::Bounds& bounds = state_->bounds;
  return internal::MapAtoms(
      Replace(size, state_->replacements), [&](const internal::AtomPtr& atom) {
        SymInt whole = Algebra::FromAtom(atom);
        if (const Range range = bounds.RangeOf(whole); range.min == range.max)
          return SymInt(range.min);
        if (atom->kind == Atom::Kind::kSymbol) return whole;
        const SymInt left = Simplify(atom->left), right = Simplify(atom->right);
        const bool is_min = atom->kind == Atom::Kind::kMin;
        if (is_min || atom->kind == Atom::Kind::kMax) {
          if (bounds.ProvesNonNegative(right - left)) return is_min ? left : right;
          if (bounds.ProvesNonNegative(left - right)) return is_min ? right : left;
        }
        return internal::Evaluate(atom->kind, left, right);
      });
}

bool ShapeEnv::Decide(const SymBool& condition) {
  if (const std::optional<bool> known = Known(condition)) return *known;
  if (state_->policy == Policy::kRefuse) Fail("no guard settles whether ", condition);
  const std::optional<bool> answer = OnExamples(condition);
  if (!answer)
    FailWithoutExample(this, absl::StrCat("branch on ", condition), condition.expression());
  Assume(*answer ? condition : !condition);
  return *answer;
}

bool ShapeEnv::Expect(const SymBool& condition) {
  if (const std::optional<bool> known = Known(condition)) return *known;
  if (state_->policy == Policy::kRefuse) Fail("no guard ensures that ", condition);
  const bool holds = state_->policy != Policy::kCheckExamples || OnExamples(condition) != false;
  // The caller may go another way after a refusal, and that way is right only for such sizes.
  Assume(holds ? condition : !condition);
  return holds;
}

int64_t SymInt::Specialize() const {
  const SymInt example = current_env != nullptr ? current_env->ExampleOf(*this) : *this;
  if (!example.is_constant()) {
    FailWithoutExample(current_env, absl::StrCat("read the value of ", *this), *this);
  }
  current_env->Assume(*this == example);
  return example.constant_;
}

bool SymBool::Decide() const {
  if (current_env != nullptr) return current_env->Decide(*this);
  FailWithoutExample(nullptr, absl::StrCat("branch on ", *this), expression_);
}

bool Expect(const SymBool& condition) {
  if (condition.is_constant()) return condition;
  if (current_env != nullptr) return current_env->Expect(condition);
  FailWithoutExample(nullptr, absl::StrCat("check ", condition), condition.expression());
}

void Check(const SymBool& condition) {
  if (!Expect(condition)) {
    FailWith(absl::StatusCode::kFailedPrecondition, "a check on sizes failed",
             condition.is_constant() ? "" : absl::StrCat(": ", condition));
  }
}

bool IsKnown(const SymBool& condition) {
  if (condition.is_constant()) return condition;
  return current_env != nullptr && current_env->Known(condition) == true;
}

}  // namespace isotrace
