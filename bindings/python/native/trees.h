// Nested Python values as trees of the library. The `text` of a container says which Python type it
// has: nothing for a tuple or a dict, and otherwise a key for isotrace._interop.
#ifndef ISOTRACE_BINDINGS_PYTHON_NATIVE_TREES_H_
#define ISOTRACE_BINDINGS_PYTHON_NATIVE_TREES_H_

#include <string>
#include <vector>

#include "isotrace/bindings/python/native/values.h"
#include "isotrace/ir/graph.h"
#include "isotrace/tracer/tree.h"

namespace isotrace::python {

// Reads the arguments of one call, and notes in whose arrays to answer.
class TreeReader {
 public:
  explicit TreeReader(Memory memory) : memory_(memory) {}

  FlatTree Flatten(nb::handle tree);
  // A tensor for each placeholder of a program that takes `wanted`, with the parameters' names.
  // A constant may be left out.
  std::vector<Tensor> Match(const TreeSpec& wanted, const std::vector<std::string>& names,
                            const Graph& graph, const nb::args& args, const nb::kwargs& kwargs);

  // That of the first array that is not ours. With no array at all, it is NumPy.
  Family family() const { return objects_.empty() ? Family::kNumPy : family_; }
  // What the leaves were read from.
  const std::vector<nb::object>& objects() const { return objects_; }

 private:
  bool AddArray(nb::handle object);
  TreeSpec Read(nb::handle tree, int depth);
  void Read(const TreeSpec& wanted, nb::handle given, const Graph& graph);

  Memory memory_;
  Family family_ = Family::kOurs;
  std::vector<Tensor> leaves_;
  std::vector<nb::object> objects_;
};

// Arrays are copied.
inline FlatTree ToTree(nb::handle tree) { return TreeReader(Memory::kCopy).Flatten(tree); }

nb::object ToPython(const TreeSpec& spec, std::vector<Tensor> leaves,
                    Family family = Family::kOurs);
inline nb::object ToPython(FlatTree tree, Family family = Family::kOurs) {
  return ToPython(tree.spec, std::move(tree.leaves), family);
}

// Sharing is safe unless a trace or a tape might keep an argument.
Memory MemoryForCall();

}  // namespace isotrace::python

#endif  // ISOTRACE_BINDINGS_PYTHON_NATIVE_TREES_H_
