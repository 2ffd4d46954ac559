// Writes small .pt2 archives as torch.export.save would, so that tests need no Python.
#ifndef ISOTRACE_TESTS_FORMATS_EXPORTED_H_
#define ISOTRACE_TESTS_FORMATS_EXPORTED_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "isotrace/tracer/tensor.h"

namespace isotrace::exported {

// A path in the test's own folder, and that with the given content.
std::string TempPath(std::string_view name);
std::string WriteFile(std::string_view name, std::string_view content);
std::string ReadFile(const std::string& path);

using Entries = std::map<std::string, std::string>;
// Returns the path.
std::string WriteZip(const Entries& entries, bool deflate = false);

// The strings below are JSON of the export schema.

// The schema's numbers for dtypes.
constexpr int kU8 = 1, kI8 = 2, kI32 = 4, kI64 = 5, kF16 = 6, kF32 = 7, kF64 = 8, kC64 = 10,
              kBool = 12, kBF16 = 13;

struct Size {
  Size(int64_t value);
  // A negative `hint` makes it one that depends on data.
  Size(std::string_view srepr, int64_t hint);

  std::string json;
  int64_t example;
};

// Row-major unless there are `strides`.
std::string Meta(int dtype, const std::vector<Size>& sizes, std::vector<int64_t> strides = {},
                 const Size& offset = 0);

inline std::string F32(const std::vector<Size>& sizes) { return Meta(kF32, sizes); }

// Arguments.
std::string Int(int64_t value);
std::string Ints(const std::vector<int64_t>& values);
std::string Literal(std::string_view tag, std::string_view json);
std::string Ref(std::string_view tensor);
std::string Refs(const std::vector<std::string>& tensors);

// A graph, and at the top level its signature and weights too.
class Module {
 public:
  using Arguments = std::vector<std::pair<std::string, std::string>>;

  // Each returns the argument that names the new value. An op is as in "aten.add.Tensor".
  std::string Input(const std::string& name, const std::string& meta);
  // `kind` is "parameter" or "buffer". Weights of one `file` share a storage.
  std::string Weight(std::string_view kind, const std::string& name, const std::string& meta,
                     const std::string& file, const Tensor& storage);
  std::string Call(std::string_view op, const Arguments& arguments, const std::string& name,
                   const std::string& meta);
  std::string CallForSize(std::string_view op, const Arguments& arguments, const std::string& name,
                          const Size& size);
  // For any other results.
  void Node(std::string_view op, const Arguments& arguments,
            const std::vector<std::string>& results);
  std::string Declare(const std::string& tensor, const std::string& meta);

  void ConstantInput(const std::string& name, const std::string& argument);
  void Return(const std::vector<std::string>& results);

  std::string AsSubgraph() const;
  // The graph's JSON is at kModelEntry.
  Entries ToEntries() const;
  std::string Save() const { return WriteZip(ToEntries()); }

  std::string module_path;                // For the nodes that follow.
  std::string range_constraints, guards;  // Without their brackets.
  std::string in_spec, out_spec;          // Trees. By default they are flat tuples.

 private:
  std::string GraphJson() const;

  std::vector<std::string> inputs_, outputs_, nodes_, tensors_, integers_, input_specs_, configs_;
  std::vector<std::string> argument_names_;
  Entries storages_;
};

inline constexpr char kModelEntry[] = "m/models/model.json";

// A node of a pytree. With `keys`, which is a JSON list, it is a dict.
std::string Tree(const std::vector<std::string>& children, std::string_view keys = "");
inline constexpr char kLeaf[] = R"({"type": null, "context": null, "children_spec": []})";

}  // namespace isotrace::exported

#endif  // ISOTRACE_TESTS_FORMATS_EXPORTED_H_
