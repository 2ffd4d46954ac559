// The sizes that an archive records, in terms of the trace's symbols.
#ifndef ISOTRACE_FORMATS_PT2_SIZES_H_
#define ISOTRACE_FORMATS_PT2_SIZES_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "isotrace/formats/pt2/schema.h"
#include "isotrace/formats/stored_tensor.h"
#include "isotrace/ir/shape_env.h"

namespace isotrace::pt2 {

// A `size` is a SymInt of the schema, and a `meta` a TensorMeta.
class Sizes {
 public:
  // Gives `env` the symbols that the sizes of the inputs need, with their ranges and examples.
  Sizes(const std::vector<const Json*>& input_sizes, const Json& range_constraints, ShapeEnv& env);

  // Nothing if it depends on data, or on arithmetic that SymInt lacks.
  std::optional<SymInt> Find(const Json& size);
  // The type of none if any size is such, or if the dtype is unsupported.
  Type TypeOf(const Json& meta);

  // For the inputs that the model was exported with. A size from data counts as some number
  // above 1.
  int64_t Example(const Json& size);
  formats::Layout ExampleLayout(const Json& meta);

  // Whether our size is the recorded one. What cannot be proved of that becomes a guard.
  bool Agrees(const SymInt& ours, const Json& size);

 private:
  Range RangeOf(std::string_view name) const;
  Symbol AddSymbol(Symbol symbol, const Json& size);
  void Solve(const Json& size);

  const Json& range_constraints_;
  ShapeEnv& env_;
  absl::flat_hash_map<std::string_view, SymInt> symbols_;
  absl::flat_hash_map<std::string_view, std::optional<SymInt>> expressions_;
};

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_SIZES_H_
