// What a saved program says besides its graph and its tensors, and the JSON for it.
#ifndef ISOTRACE_FORMATS_SAVED_INTERFACE_H_
#define ISOTRACE_FORMATS_SAVED_INTERFACE_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/tracer/program.h"
#include "isotrace/tracer/tree_spec.h"

namespace isotrace::formats {

struct SavedInterface {
  // Both throw for what the format cannot hold.
  static SavedInterface FromJson(std::string_view text);
  std::string ToJson() const;

  TreeSpec arguments, results;
  // For each capture or buffer that is not stored itself, the stored tensor that it is.
  std::map<std::string, std::string> tied;
  std::vector<std::string> buffers, changed_inputs;
  // Only those that are inputs of the graph.
  decltype(internal::WeightTable::names) names;
};

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_SAVED_INTERFACE_H_
