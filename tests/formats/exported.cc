#include "isotrace/tests/formats/exported.h"

#include <unistd.h>
#include <zip.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "isotrace/ir/error.h"

namespace isotrace::exported {
namespace {

std::string Join(const std::vector<std::string>& parts) { return absl::StrJoin(parts, ", "); }
std::string Quote(std::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}
std::string Named(std::string_view name) { return absl::Substitute(R"({"name": "$0"})", name); }

}  // namespace

std::string TempPath(std::string_view name) {
  // A fuzzer runs no test.
  const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
  const auto folder = std::filesystem::path(testing::TempDir()) /
                      (test != nullptr ? test->name() : std::to_string(getpid()));
  std::filesystem::create_directories(folder);
  return folder / name;
}

std::string WriteFile(std::string_view name, std::string_view content) {
  const std::string path = TempPath(name);
  // An earlier file of this name may still be mapped.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string WriteZip(const Entries& entries, bool deflate) {
  const std::string path = TempPath("model.pt2");
  zip_t* const archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  if (archive == nullptr) Fail("cannot create ", path);
  for (const auto& [name, content] : entries) {
    zip_source_t* const source = zip_source_buffer(archive, content.data(), content.size(), 0);
    zip_set_file_compression(archive, zip_file_add(archive, name.c_str(), source, 0),
                             deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0);
  }
  if (zip_close(archive) != 0) Fail("cannot write ", path);
  return path;
}

Size::Size(int64_t value) : json(Int(value)), example(value) {}

Size::Size(std::string_view srepr, int64_t hint)
    : json(absl::Substitute(R"({"as_expr": {"expr_str": "$0", "hint": $1}})", srepr,
                            hint < 0 ? "null" : Int(hint))),
      example(std::abs(hint)) {}

std::string Meta(int dtype, const std::vector<Size>& sizes, std::vector<int64_t> strides,
                 const Size& offset) {
  if (strides.empty()) {
    strides.resize(sizes.size(), 1);
    for (size_t i = sizes.size(); i-- > 1;) strides[i - 1] = strides[i] * sizes[i].example;
  }
  const auto write = [](std::string* text, const Size& size) { *text += size.json; };
  return absl::Substitute(
      R"({"dtype": $0, "sizes": [$1], "strides": [$2], "storage_offset": $3, "layout": 7, )"
      R"("device": {"type": "cpu", "index": null}})",
      dtype, absl::StrJoin(sizes, ", ", write), absl::StrJoin(strides, ", ", write), offset.json);
}

std::string Literal(std::string_view tag, std::string_view json) {
  return absl::Substitute(R"({"as_$0": $1})", tag, json);
}
std::string Int(int64_t value) { return Literal("int", absl::StrCat(value)); }
std::string Ints(const std::vector<int64_t>& values) {
  return Literal("ints", absl::StrCat("[", absl::StrJoin(values, ", "), "]"));
}
std::string Ref(std::string_view tensor) { return Literal("tensor", Named(tensor)); }
std::string Refs(const std::vector<std::string>& tensors) {
  const auto write = [](std::string* text, std::string_view name) { *text += Named(name); };
  return Literal("tensors", absl::StrCat("[", absl::StrJoin(tensors, ", ", write), "]"));
}

std::string Tree(const std::vector<std::string>& children, std::string_view keys) {
  return absl::Substitute(R"({"type": "builtins.$0", "context": $1, "children_spec": [$2]})",
                          keys.empty() ? "tuple" : "dict", Quote(keys.empty() ? "null" : keys),
                          Join(children));
}

std::string Module::Declare(const std::string& tensor, const std::string& meta) {
  tensors_.push_back(absl::StrCat(Quote(tensor), ": ", meta));
  return Ref(tensor);
}

std::string Module::Input(const std::string& name, const std::string& meta) {
  input_specs_.push_back(absl::Substitute(R"({"user_input": {"arg": $0}})", Ref(name)));
  argument_names_.push_back(Quote(name));
  return inputs_.emplace_back(Declare(name, meta));
}

void Module::ConstantInput(const std::string& name, const std::string& argument) {
  input_specs_.push_back(
      absl::Substitute(R"({"constant_input": {"name": "$0", "value": $1}})", name, argument));
  argument_names_.push_back(Quote(name));
  inputs_.push_back(argument);
}

std::string Module::Weight(std::string_view kind, const std::string& name, const std::string& meta,
                           const std::string& file, const Tensor& storage) {
  input_specs_.push_back(
      absl::Substitute(R"({"$0": {"arg": $1, "$0_name": "self.$2"}})", kind, Named(name), name));
  configs_.push_back(
      absl::Substitute(R"("self.$0": {"path_name": "$1", "use_pickle": false, "tensor_meta": $2})",
                       name, file, meta));
  storages_["m/data/weights/" + file].assign(static_cast<const char*>(storage.data()),
                                             storage.numel().value() * ByteSize(storage.dtype()));
  return inputs_.emplace_back(Declare(name, meta));
}

void Module::Node(std::string_view op, const Arguments& arguments,
                  const std::vector<std::string>& results) {
  const auto write = [](std::string* text, const auto& argument) {
    absl::SubstituteAndAppend(text, R"({"name": "$0", "arg": $1})", argument.first,
                              argument.second);
  };
  nodes_.push_back(absl::Substitute(
      R"({"target": "$0$1", "inputs": [$2], "outputs": [$3], "metadata": )"
      R"({"stack_trace": "File \"C:\\a.py\", line 1 \\", "nn_module_stack": "L,,M;k,$4,N"}})",
      op.starts_with('_') || op.starts_with("torch.") ? "" : "torch.ops.", op,
      absl::StrJoin(arguments, ", ", write), Join(results), module_path));
}

std::string Module::Call(std::string_view op, const Arguments& arguments, const std::string& name,
                         const std::string& meta) {
  Node(op, arguments, {Ref(name)});
  return Declare(name, meta);
}

std::string Module::CallForSize(std::string_view op, const Arguments& arguments,
                                const std::string& name, const Size& size) {
  const std::string result = Literal("sym_int", Literal("name", Quote(name)));
  Node(op, arguments, {result});
  integers_.push_back(absl::StrCat(Quote(name), ": ", size.json));
  return result;
}

void Module::Return(const std::vector<std::string>& results) { outputs_ = results; }

std::string Module::GraphJson() const {
  return absl::Substitute(
      R"({"inputs": [$0], "outputs": [$1], "nodes": [$2], "tensor_values": {$3}, )"
      R"("sym_int_values": {$4}})",
      Join(inputs_), Join(outputs_), Join(nodes_), Join(tensors_), Join(integers_));
}

std::string Module::AsSubgraph() const {
  return Literal("graph", absl::Substitute(R"({"name": "body", "graph": $0})", GraphJson()));
}

Entries Module::ToEntries() const {
  const auto flat = [](size_t count) { return Tree(std::vector<std::string>(count, kLeaf)); };
  const auto versioned = [](const std::string& tree, const std::string& otherwise) {
    return Quote(absl::StrCat("[1, ", tree.empty() ? otherwise : tree, "]"));
  };
  const auto output_spec = [](std::string* text, std::string_view result) {
    absl::SubstituteAndAppend(text, R"({"user_output": {"arg": $0}})", result);
  };
  Entries entries = storages_;
  entries["m/archive_format"] = "pt2";
  entries["m/data/weights/model_weights_config.json"] =
      absl::Substitute(R"({"config": {$0}})", Join(configs_));
  entries[kModelEntry] = absl::Substitute(
      R"({"graph_module": {"graph": $0, "signature": {"input_specs": [$1], "output_specs": [$2]}, )"
      R"("module_call_graph": [{"fqn": "", "signature": {"in_spec": $3, "out_spec": $4, )"
      R"("forward_arg_names": [$5]}}]}, "range_constraints": {$6}, "guards_code": [$7], )"
      R"("schema_version": {"major": 8, "minor": 20}})",
      GraphJson(), Join(input_specs_), absl::StrJoin(outputs_, ", ", output_spec),
      versioned(in_spec, Tree({flat(argument_names_.size()), Tree({}, "[]")})),
      versioned(out_spec, outputs_.size() == 1 ? kLeaf : flat(outputs_.size())),
      Join(argument_names_), range_constraints, guards);
  return entries;
}

}  // namespace isotrace::exported
