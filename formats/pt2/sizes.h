// The sizes that an archive records, in terms of the trace's symbols.
#ifndef ISOTRACE_FORMATS_PT2_SIZES_H_
#define ISOTRACE_FORMATS_PT2_SIZES_H_

#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "isotrace/formats/io/stored_tensor.h"
#include "isotrace/formats/pt2/schema.h"
#include "isotrace/ir/shape_env.h"

namespace isotrace::pt2 {

// A `size` is a SymInt of the schema, and a `meta` a TensorMeta.
class Sizes {
 public:
  // Gives `env` the symbols that the sizes of the inputs need, with their ranges and examples.
  // Those named in `never_zero` start at 1 at least.
  Sizes(const std::vector<const Json*>& input_sizes, const Json& range_constraints,
        const std::set<std::string_view>& never_zero, ShapeEnv& env);

  // The names of the symbols whose range has 0 only because export's minimum was lowered.
  std::set<std::string_view> Lowered() const;
  // Those of them that a guard keeps from being 0. Each call looks at the guards that are new.
  std::set<std::string_view> NewlyNonZero();

  // Nothing if it depends on data, or on arithmetic that SymInt lacks.
  std::optional<SymInt> Find(const Json& size);
  // Also in terms of the sizes that the graph has read from data so far.
  std::optional<SymInt> FindWithData(const Json& size);
  // Gives that its value, if `size` is a lone symbol.
  void SetFromData(const Json& size, const SymInt& value);
  // The type of none if `Find` misses any size, or if the dtype is unsupported.
  Type TypeOf(const Json& meta);

  // For the inputs that the model was exported with. A size from data counts as some number
  // above 1.
  int64_t Example(const Json& size);
  formats::Layout ExampleLayout(const Json& meta);

  // Whether our size is the recorded one. What cannot be proved of that becomes a guard.
  bool Agrees(const SymInt& ours, const Json& size);

 private:
  Range RangeOf(std::string_view name) const;
  Symbol AddSymbol(std::string_view name, Symbol symbol, const Json& size);
  void Solve(const Json& size);

  const Json& range_constraints_;
  std::set<std::string_view> never_zero_;
  ShapeEnv& env_;
  std::vector<std::pair<std::string_view, Symbol>> lowered_;
  size_t guards_seen_ = 0;
  absl::flat_hash_map<std::string_view, SymInt> symbols_, from_data_;
  absl::flat_hash_map<std::string_view, std::optional<SymInt>> expressions_;
};

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_SIZES_H_
