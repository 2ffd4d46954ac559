#include "isotrace/formats/model/model.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "isotrace/formats/io/foreign_file.h"
#include "isotrace/formats/io/saved_fields.h"
#include "isotrace/formats/onnx/program_reader.h"
#include "isotrace/formats/pt2/program_reader.h"
#include "isotrace/formats/saved/reader.h"
#include "isotrace/ir/base/names.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"

namespace isotrace::formats {
namespace {

// Whether its first line of substance opens a graph, or it is text that opens one later, in which
// case the parser says what stands in the way.
bool IsGraphText(std::string_view text) {
  if (!absl::StrContains(text, '\0') && absl::StrContainsIgnoreCase(text, "graph {")) return true;
  // Blanks, comments and what lies outside ASCII, such as a byte order mark, are the parser's job.
  while (!text.empty() && (text[0] == '#' || text[0] <= ' ' || text[0] == '\x7f')) {
    text.remove_prefix(text[0] == '#' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
  }
  return text.starts_with("graph");
}

}  // namespace

ModelKind KindOfModel(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, size_t{1} << 16);
  // Text may have a brace in that place too, but no zero before it.
  if (!RawHeader(start).empty() && start[7] == '\0') return ModelKind::kSaved;
  if (IsOnnx(start)) return ModelKind::kOnnx;
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    Fail("it is text in UTF-16; save a graph as UTF-8");
  }
  return IsGraphText(start) ? ModelKind::kText : ModelKind::kArchive;
}

std::vector<std::string> Model::InputNames() const {
  std::vector<std::string> names = onnx.inputs;
  const std::vector<Node*>& inputs = program.graph().placeholders();
  while (names.size() < inputs.size()) names.push_back(inputs[names.size()]->name());
  return names;
}

std::string Model::PlaceholderFor(const std::string& name) const {
  const std::vector<Node*>& inputs = program.graph().placeholders();
  if (const auto own = std::ranges::find(onnx.inputs, name); own != onnx.inputs.end())
    return inputs[own - onnx.inputs.begin()]->name();
  NameTable table;
  const auto [stem, number] = table.Claim(name);
  const std::string identifier = number == 0 ? *stem : absl::StrCat(*stem, "_", number);
  return std::ranges::count(inputs, identifier, &Node::name) > 0 ? identifier : name;
}

std::vector<std::string> Model::OutputNames() const {
  const size_t own = program.graph().output()->inputs().size() - state.buffers.size() -
                     state.changed_inputs.size();
  std::vector<std::string> names;
  while (names.size() < own) names.push_back(absl::StrCat("output_", names.size()));
  const auto add = [&](std::string name) {
    // An input may itself be named output_0.
    while (std::ranges::count(names, name) > 0) name += "_changed";
    names.push_back(std::move(name));
  };
  for (const auto& [name, value] : state.buffers) add(name);
  for (const std::string& name : state.changed_inputs) add(name);
  return names;
}

Model ReadModel(const MappedFile& file, const ModelOptions& options, const std::string& path) {
  const ModelKind kind = KindOfModel(file.bytes);
  if (kind == ModelKind::kArchive) {
    pt2::Archive archive(file, options.program);
    pt2::LoadedProgram loaded =
        pt2::ReadProgram(archive, {.native_complex = options.native_complex});
    return {std::move(loaded.program),
            {std::move(loaded.buffers), std::move(loaded.changed_inputs)},
            std::move(loaded.parameters)};
  }
  if (!options.program.empty())
    Fail("it holds one program; only a .pt2 archive has several to choose from");
  if (kind == ModelKind::kOnnx) {
    OnnxNames names;
    Program program = onnx::ReadProgram(file, path, names);
    return {std::move(program), {}, names.inputs, names};
  }
  if (kind == ModelKind::kText) {
    Graph graph = ValueOrThrow(ParseGraph(file.bytes));
    graph.LiftCaptures();
    return {ValueOrThrow(Program::FromGraph(std::move(graph)))};
  }
  ModelState state;
  Program program = ReadSaved(file, &state, {.on_progress = options.on_progress});
  return {std::move(program), std::move(state)};
}

Model LoadModel(const std::string& path, const ModelOptions& options) {
  return ValueOrThrow(CatchForFile(path, [&] { return ReadModel(MapFile(path), options, path); }));
}

}  // namespace isotrace::formats
