#include "isotrace/cli/model.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <ostream>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "isotrace/cli/escape.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"

namespace isotrace::cli {
namespace {

using NamedTensors = std::map<std::string, Tensor>;

// Whether it is text whose first line of substance opens a graph.
bool IsGraphText(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(size_t{1} << 16, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  std::string_view text = start;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    Fail(path, ": it is text in UTF-16; save a graph as UTF-8");
  }
  // Blanks, comments and what lies outside ASCII, such as a byte order mark, are the parser's job.
  while (!text.empty() && (text[0] == '#' || text[0] <= ' ' || text[0] == '\x7f')) {
    text.remove_prefix(text[0] == '#' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
  }
  return text.starts_with("graph");
}

Program ReadGraph(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  absl::StatusOr<Graph> graph = ParseGraph(std::string(std::istreambuf_iterator<char>(file), {}));
  if (!graph.ok()) Fail(path, ": ", graph.status().message());
  graph->LiftCaptures();
  return ValueOrThrow(Program::FromGraph(*std::move(graph)));
}

// A bounded list, since a file of weights given by mistake has hundreds.
std::string Names(const NamedTensors& tensors) {
  constexpr size_t kMost = 10;
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) {
    if (names.size() < kMost) names.push_back(OneLine(name));
  }
  if (tensors.size() > kMost)
    names.push_back(absl::StrCat("and ", tensors.size() - kMost, " more"));
  return absl::StrJoin(names, ", ");
}

std::string Describe(const std::vector<Node*>& inputs) {
  if (inputs.empty()) return " none";
  return absl::StrJoin(inputs, "", [](std::string* text, const Node* input) {
    absl::StrAppend(text, "\n  ", input->name(), ": ", input->type());
  });
}

NamedTensors ReadFiles(const Options& options, const Graph& graph) {
  NamedTensors tensors;
  for (const std::string& path : options.input_files) {
    absl::StatusOr<Safetensors> file = LoadSafetensors(path);
    if (!file.ok()) {
      Fail(file.status().message(), path.ends_with(".npy") ? "; use --input NAME=FILE.npy" : "");
    }
    for (auto& [name, tensor] : file->tensors) tensors[name] = std::move(tensor);
  }
  for (const auto& [name, path] : options.input_arrays) {
    const Node* node = graph.Find(name);
    if (node == nullptr || node->kind() != Node::Kind::kPlaceholder) {
      Fail("the model has no input ", OneLine(name), ". It takes:", Describe(graph.placeholders()));
    }
    tensors[name] = ValueOrThrow(LoadNpy(path));
  }
  return tensors;
}

// Files hold only tensors, so a number comes as a tensor of one element.
Tensor AsArgument(const Node& input, const Tensor& tensor) {
  if (!input.type().is_number()) return tensor;
  if (!tensor.numel().Is(1) || IsFloating(tensor.dtype()) != IsFloating(input.type().dtype())) {
    Fail("input ", input.name(), " must be one ",
         IsFloating(input.type().dtype()) ? "float" : "integer", ", but is ", tensor.type());
  }
  return Tensor::Number(tensor.ElementAt(0));
}

}  // namespace

Model Model::Load(const std::string& path) {
  if (IsGraphText(path)) return {ReadGraph(path)};
  ModelState state;
  Program program = ValueOrThrow(LoadPt2(path, &state));
  return {std::move(program), std::move(state)};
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

std::vector<Tensor> Model::ReadInputs(const Options& options, std::ostream& notes) const {
  NamedTensors given = ReadFiles(options, program.graph());
  std::vector<Tensor> inputs;
  std::vector<Node*> missing;
  for (Node* input : program.graph().placeholders()) {
    if (const auto entry = given.extract(input->name())) {
      inputs.push_back(AsArgument(*input, entry.mapped()));
    } else if (state.buffers.contains(input->name())) {
      inputs.push_back(state.buffers.at(input->name()));
    } else if (input->type().is_number() && input->type().is_static()) {
      inputs.push_back(Tensor::Number(input->type().number()));
    } else {
      missing.push_back(input);
    }
  }
  if (!missing.empty()) {
    Fail(missing.size() == 1 ? "this input is" : "these inputs are", " missing:", Describe(missing),
         "\n",
         given.empty() ? "Give inputs with --inputs FILE.safetensors or --input NAME=FILE.npy."
                       : absl::StrCat("Given, but not inputs of the model: ", Names(given)));
  }
  // The results of an earlier run come along with its state.
  std::erase_if(given, [](const auto& entry) { return entry.first.starts_with("output_"); });
  if (!given.empty()) notes << "isotrace: ignoring what is no input: " << Names(given) << "\n";
  return inputs;
}

}  // namespace isotrace::cli
