#include "isotrace/ir/graph/bindings.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

constexpr absl::StatusCode kGuardFailed = absl::StatusCode::kFailedPrecondition;

// Everything but the sizes.
bool SameKind(const Type& expected, const Type& given) {
  if (expected.is_number() && expected.dtype() != DType::kInt64) return expected.Is(given);
  return expected.is_tensor() == given.is_tensor() && expected.is_number() == given.is_number() &&
         expected.dtype() == given.dtype() && expected.rank() == given.rank();
}

// Visits the sizes of two types of the same kind in pairs.
template <typename Visit>
void ForEachPair(const Type& expected, const Type& given, const Visit& visit) {
  if (expected.is_number()) visit(expected.number().integer(), given.number().integer());
  for (int64_t dim = 0; dim < expected.rank(); ++dim)
    visit(expected.shape()[dim], given.shape()[dim]);
}

std::string Mismatch(const Node& input, const Type& given) {
  return absl::StrCat("input ", input.name(), " must be ", input.type(), ", but is ", given);
}

}  // namespace

Bindings::Bindings(const Graph& graph, const OperandTypes& arguments) : graph_(&graph) {
  const std::vector<Node*>& placeholders = graph.placeholders();
  const size_t count = placeholders.size();
  if (arguments.size() != count && arguments.size() != count + graph.captures().size()) {
    CheckArgumentCount(graph, arguments.size());
  }
  const auto input = [&](size_t i) -> const Node& {
    return *(i < count ? placeholders[i] : graph.captures()[i - count]);
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!SameKind(input(i).type(), arguments[i])) Fail(Mismatch(input(i), arguments[i]));
    ForEachPair(input(i).type(), arguments[i], [&](const SymInt& expected, const SymInt& given) {
      if (expected.is_constant()) return;
      const std::optional<Symbol> symbol = expected.symbol();
      if (symbol && !Has(*symbol)) Bind(*symbol, given, input(i));
    });
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    ForEachPair(input(i).type(), arguments[i], [&](const SymInt& expected, const SymInt& given) {
      if (expected.is_constant()) {
        if (!Expect(expected == given)) Fail(Mismatch(input(i), arguments[i]));
      } else if (!Expect(expected.Substitute(*this) == given)) {
        FailWith(kGuardFailed, Mismatch(input(i), arguments[i]), ", with ", Describe(expected));
      }
    });
  }
}

void Bindings::Bind(const Symbol& symbol, const SymInt& value, const Node& binder) {
  const Range range = symbol.range();
  if ((range.min > -Range::kInfinity && !Expect(value >= range.min)) ||
      (range.max < Range::kInfinity && !Expect(value <= range.max))) {
    FailWith(kGuardFailed, "size ", symbol.name(), " of ", binder.name(), " must be in ",
             range.ToString(), ", but is ", value);
  }
  values_.insert_or_assign(symbol, value);
}

void Bindings::BindItem(const Node& item, const SymInt& value) {
  for (const Symbol& symbol : item.type().number().integer().symbols()) Bind(symbol, value, item);
  CheckGuards();
}

void Bindings::CheckGuards() {
  const std::vector<SymBool>& guards = graph_->guards();
  checked_.resize(guards.size());
  for (size_t i = 0; i < guards.size(); ++i) {
    const auto bound = [&](const Symbol& symbol) { return Has(symbol); };
    if (checked_[i] || !std::ranges::all_of(guards[i].expression().symbols(), bound)) continue;
    if (guards[i].is_constant())
      FailWith(kGuardFailed, "a check on sizes fails in the branch that was taken");
    if (!Expect(guards[i].Substitute(*this))) {
      FailWith(kGuardFailed, "the guard ", guards[i], " fails, with ",
               Describe(guards[i].expression()));
    }
    checked_[i] = true;
  }
}

SymInt Bindings::operator()(const Symbol& symbol) const {
  const auto found = values_.find(symbol);
  if (found == values_.end()) Fail("no input gives the size ", symbol.name());
  return found->second;
}

// "s0 = 2 (size 0 of x), s1 = 3 (size 1 of x)".
std::string Bindings::Describe(const SymInt& size) const {
  return absl::StrJoin(size.symbols(), ", ", [&](std::string* text, const Symbol& symbol) {
    const Node& binder = *graph_->Binder(symbol);
    const Shape& shape = binder.type().shape();
    const auto* dim = std::ranges::find_if(shape, [&](const SymInt& x) { return x.Is(symbol); });
    absl::StrAppend(text, symbol.name(), " = ", (*this)(symbol), " (",
                    dim == shape.end() ? "" : absl::StrCat("size ", dim - shape.begin(), " of "),
                    binder.name(), ")");
  });
}

void CheckArgumentCount(const Graph& graph, size_t count) {
  const std::vector<Node*>& inputs = graph.placeholders();
  if (count == inputs.size()) return;
  Fail("expected ", inputs.size(), inputs.size() == 1 ? " input (" : " inputs (",
       absl::StrJoin(inputs, ", ",
                     [](std::string* text, const Node* input) { *text += input->name(); }),
       "), but got ", count);
}

}  // namespace isotrace
