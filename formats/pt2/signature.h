// How the exported module is called: the structure of its arguments and results, and the guards
// that are written in terms of them.
#ifndef ISOTRACE_FORMATS_PT2_SIGNATURE_H_
#define ISOTRACE_FORMATS_PT2_SIGNATURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "isotrace/formats/pt2/graph_reader.h"
#include "isotrace/tracer/tree_spec.h"

namespace isotrace::pt2 {

// A leaf for a tensor or an integer that the graph names, and otherwise the constant.
TreeSpec SpecOf(const Slot& slot);

class Signature {
 public:
  // `inputs` are the leaves of the arguments, constants included.
  Signature(const Json& graph_module, std::vector<Slot> inputs);

  // The positional arguments and then the keyword ones, in one list.
  const TreeSpec& arguments() const { return arguments_; }
  const std::vector<std::string>& parameters() const { return parameters_; }
  TreeSpec Results(const std::vector<TreeSpec>& leaves) const;

  // Requires a line of guards_code, such as "L['x'].size()[0] % 2 == 0".
  void CheckGuard(std::string_view code, GraphReader& reader) const;

 private:
  TreeSpec Parse(std::string_view field) const;

  const Json& graph_module_;
  const Json* call_ = nullptr;  // A ModuleCallSignature.
  std::vector<Slot> inputs_;
  TreeSpec arguments_;
  std::vector<std::string> parameters_;
  // From a leaf's path, as TreeSpec::NameLeaves writes it, to its position.
  absl::flat_hash_map<std::string, size_t> positions_;
};

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_SIGNATURE_H_
