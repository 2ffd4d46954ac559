// The structure of nested arguments or results, without their tensors.
#ifndef ISOTRACE_TRACER_TREE_SPEC_H_
#define ISOTRACE_TRACER_TREE_SPEC_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "isotrace/ir/printable.h"
#include "isotrace/ir/type.h"

namespace isotrace {

struct TreeSpec {
  enum class Kind : uint8_t {
    kTensor,
    kSize,    // A SymInt. Like a tensor it is a leaf, and becomes a placeholder.
    kNone,    // An empty optional or an undefined tensor.
    kNumber,  // A C++ number or enum. Like a string it is a constant of the structure.
    kString,
    kList,  // A vector, an array, a tuple or a pair.
    kDict,  // A map or a registered struct.
  };

  Kind kind = Kind::kNone;
  std::string key;  // Its name in a kDict parent.
  Scalar number;
  std::string text;
  std::vector<TreeSpec> children;

  // `count` tensors in a list.
  static TreeSpec FlatList(size_t count);

  bool is_leaf() const { return kind == Kind::kTensor || kind == Kind::kSize; }
  size_t LeafCount() const;
  // Appends a name for each leaf: `root`, then the keys and positions that lead there, joined by _.
  void NameLeaves(const std::string& root, std::vector<std::string>& names) const;

  // "[*, {weight: *, bias: none}, 0.5]".
  std::string ToString() const;
  ISOTRACE_PRINTABLE(TreeSpec);
  friend bool operator==(const TreeSpec& a, const TreeSpec& b);
};

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_TREE_SPEC_H_
