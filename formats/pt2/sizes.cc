#include "isotrace/formats/pt2/sizes.h"

#include <algorithm>

#include "isotrace/formats/import/empty_sizes.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/pt2/expression.h"
#include "isotrace/ir/error.h"

namespace isotrace::pt2 {
namespace {

using formats::Quoted;

std::string_view TextOf(const Json& size) { return size["as_expr"]["expr_str"].string(); }

std::optional<int64_t> HintOf(const Json& size) {
  if (const Json* value = size.Find("as_int")) return value->integer();
  const Json* hint = size["as_expr"].Find("hint");
  return hint == nullptr ? std::nullopt : std::optional((*hint)["as_int"].integer());
}

SymInt EvaluateSize(const Json& size, absl::FunctionRef<SymInt(std::string_view)> symbol) {
  const auto lookup = [&](const Path& path) -> Number { return symbol(path[0]); };
  return Evaluate(TextOf(size), Arithmetic::kExact, lookup).integer();
}

bool IsSymbol(const Json& size) {
  return size.Find("as_int") == nullptr && TextOf(size).starts_with("Symbol(");
}

// Export's own minimum for a dynamic size, which PyTorch does not enforce.
constexpr int64_t kExportMinimum = 2;

// Export relies on its minimum, and so records min(s0, 2) as 2.
bool FailsBelowTheMinimum(const SymBool& condition) {
  const auto fails_at = [&](int64_t value) {
    return formats::FailsWith(condition, [&](const Symbol& symbol) {
      return std::clamp(value, symbol.range().min, symbol.range().max);
    });
  };
  return fails_at(0) || fails_at(1);
}

}  // namespace

Sizes::Sizes(const std::vector<const Json*>& input_sizes, const Json& range_constraints,
             const std::set<std::string_view>& never_zero, ShapeEnv& env)
    : range_constraints_(range_constraints), never_zero_(never_zero), env_(env) {
  std::vector<const Json*> derived;
  for (const Json* size : input_sizes) {
    if (size->Find("as_int") != nullptr) continue;
    if (!IsSymbol(*size)) {
      derived.push_back(size);
      continue;
    }
    EvaluateSize(*size, [&](std::string_view name) {
      if (!symbols_.contains(name)) {
        symbols_[name] = AddSymbol(name, Symbol(std::string(name), RangeOf(name)), *size);
      }
      return symbols_[name];
    });
  }
  for (const Json* size : derived) {
    if (!Find(*size)) Solve(*size);
  }
}

Range Sizes::RangeOf(std::string_view name) const {
  const Json* const constraint = range_constraints_.Find(name);
  if (constraint == nullptr) return {};
  Range range = Range::All();
  if (const Json* min = constraint->Find("min_val"))
    range.min = std::max(range.min, min->integer());
  if (const Json* max = constraint->Find("max_val")) range.max = max->integer();
  if (range.min == kExportMinimum) range.min = never_zero_.contains(name) ? 1 : 0;
  if (range.empty()) Fail("the size ", Quoted(name), " has the empty range ", range.ToString());
  return range;
}

std::set<std::string_view> Sizes::Lowered() const {
  std::set<std::string_view> names;
  for (const auto& [name, symbol] : lowered_) names.insert(name);
  return names;
}

std::set<std::string_view> Sizes::NewlyNonZero() {
  std::set<std::string_view> names;
  for (; guards_seen_ < env_.guards().size(); ++guards_seen_) {
    for (const auto& [name, symbol] : lowered_) {
      if (formats::ExcludesZero(env_.guards()[guards_seen_], symbol)) names.insert(name);
    }
  }
  return names;
}

Symbol Sizes::AddSymbol(std::string_view name, Symbol symbol, const Json& size) {
  env_.Adopt(symbol);
  const Json* const constraint = range_constraints_.Find(name);
  const Json* const min = constraint == nullptr ? nullptr : constraint->Find("min_val");
  if (min != nullptr && min->integer() == kExportMinimum && !never_zero_.contains(name) &&
      symbol.range().Contains(0)) {
    lowered_.emplace_back(name, symbol);
  }
  // Without an example that fits, a branch on the size is an error, which is safe.
  const std::optional<int64_t> hint = HintOf(size);
  if (hint && symbol.range().Contains(*hint)) env_.SetExample(symbol, *hint);
  return symbol;
}

// An input's size is a*s + b, and no input has the size s. A call can only read a whole size, so
// that becomes the symbol, and s an expression.
void Sizes::Solve(const Json& size) {
  std::string_view unknown;
  const Symbol probe("probe");
  const SymInt expression = EvaluateSize(size, [&](std::string_view name) -> SymInt {
    if (const auto found = symbols_.find(name); found != symbols_.end()) return found->second;
    if (unknown.empty()) unknown = name;
    return name == unknown ? probe : Symbol("other");
  });
  const auto at = [&](const SymInt& value) {
    return expression.Substitute([&](const Symbol& s) { return s == probe ? value : SymInt(s); });
  };
  const SymInt offset = at(0), factor = at(1) - offset;
  if (!offset.is_constant() || !factor.is_constant() || factor < 1 ||
      !expression.Is(factor * probe + offset)) {
    FailWith(absl::StatusCode::kUnimplemented, "an input has the unsupported size ",
             Quoted(TextOf(size)), ": give that dimension a Dim of its own");
  }
  Range range = RangeOf(unknown);
  if (range.min == 1 && offset >= 1) range.min = 0;
  range = at(Symbol("bounds", range)).range();
  range.min = std::max<int64_t>(range.min, 0);
  const SymInt whole = AddSymbol(unknown, env_.NewSymbol("d", range), size);
  env_.Assume((whole - offset) % factor == 0);
  symbols_[unknown] = (whole - offset) / factor;
  absl::erase_if(expressions_, [](const auto& entry) { return !entry.second; });
  expressions_[TextOf(size)] = whole;
}

std::optional<SymInt> Sizes::Find(const Json& size) {
  if (const Json* value = size.Find("as_int")) return value->integer();
  const auto [entry, is_new] = expressions_.try_emplace(TextOf(size));
  if (!is_new) return entry->second;
  const absl::StatusOr<SymInt> value = Catch([&] {
    return EvaluateSize(size, [&](std::string_view name) {
      const auto found = symbols_.find(name);
      if (found == symbols_.end()) Fail("no input gives it");
      return found->second;
    });
  });
  if (value.ok()) entry->second = *value;
  return entry->second;
}

std::optional<SymInt> Sizes::FindWithData(const Json& size) {
  if (std::optional<SymInt> known = Find(size)) return known;
  const absl::StatusOr<SymInt> value = Catch([&] {
    return EvaluateSize(size, [&](std::string_view name) {
      const auto& table = symbols_.contains(name) ? symbols_ : from_data_;
      if (!table.contains(name)) Fail("nothing gives it");
      return table.at(name);
    });
  });
  // What a subgraph has read ends with it.
  const auto is_live = [](const Symbol& symbol) { return ShapeEnv::Current()->Sees(symbol); };
  if (!value.ok() || !std::ranges::all_of(value->symbols(), is_live)) return std::nullopt;
  return *value;
}

void Sizes::SetFromData(const Json& size, const SymInt& value) {
  if (!IsSymbol(size)) return;
  Catch([&] {
    EvaluateSize(size, [&](std::string_view name) { return from_data_[name] = value; });
  }).IgnoreError();
}

Type Sizes::TypeOf(const Json& meta) {
  Shape shape;
  for (const Json& size : meta["sizes"].list()) {
    std::optional<SymInt> value = Find(size);
    if (!value) return {};
    shape.push_back(*std::move(value));
  }
  const std::optional<DType> dtype = FindDType(meta["dtype"]);
  return dtype ? Type(*dtype, std::move(shape)) : Type();
}

int64_t Sizes::Example(const Json& size) {
  if (const std::optional<int64_t> hint = HintOf(size)) return *hint;
  constexpr int64_t kSomeSize = 7;
  const auto example = [&](std::string_view name) {
    const auto found = symbols_.find(name);
    const SymInt value = found == symbols_.end() ? kSomeSize : env_.ExampleOf(found->second);
    return value.is_constant() ? value : kSomeSize;
  };
  return Catch([&] { return EvaluateSize(size, example).value(); }).value_or(kSomeSize);
}

formats::Layout Sizes::ExampleLayout(const Json& meta) {
  formats::Layout layout = {.offset = Example(meta["storage_offset"])};
  for (const Json& size : meta["sizes"].list()) {
    layout.strides.push_back(Example(meta["strides"].at(layout.sizes.size())));
    layout.sizes.push_back(Example(size));
  }
  return layout;
}

bool Sizes::Agrees(const SymInt& ours, const Json& size) {
  const std::optional<SymInt> recorded = Find(size);
  if (recorded && ours.Is(*recorded)) return true;
  ShapeEnv& env = *ShapeEnv::Current();
  const std::optional<int64_t> hint = HintOf(size);
  const SymInt example = env.ExampleOf(ours);
  if (hint && example.is_constant() && !example.Is(*hint)) return false;
  if (!recorded) {
    SetFromData(size, ours);
    // It follows from the inputs' sizes, though through tensors, so branches on it can be guarded.
    const std::optional<Symbol> symbol = ours.symbol();
    if (hint && symbol && !example.is_constant() && env.Owns(*symbol))
      env.SetExample(*symbol, *hint);
    return true;
  }
  // A subgraph has symbols of its own, which the recorded sizes do not mention.
  if (&env != &env_) return true;
  const SymBool equal = ours == *recorded;
  if (example.is_constant() && !equal.is_constant() && FailsBelowTheMinimum(equal)) return true;
  return Expect(equal);
}

}  // namespace isotrace::pt2
