#include "isotrace/cli/inputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "isotrace/cli/escape.h"
#include "isotrace/formats/io/saved_fields.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/ir/error.h"

namespace isotrace::cli {
namespace {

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

std::string DescribeInputs(const std::vector<Node*>& inputs) {
  if (inputs.empty()) return " none";
  return absl::StrJoin(inputs, "", [](std::string* text, const Node* input) {
    absl::StrAppend(text, "\n  ", input->name(), ": ", input->type());
  });
}

NamedTensors WeightsOf(const Model& model) {
  NamedTensors weights = model.state.buffers;
  const std::vector<Tensor> values = model.program.captures();
  for (size_t i = 0; i < values.size(); ++i) {
    weights[model.program.graph().captures()[i]->name()] = values[i];
  }
  return weights;
}

// Files hold only tensors, so a number comes as a tensor of one element.
Tensor AsValue(const Node& node, std::string_view role, const Tensor& tensor) {
  if (!node.type().is_number()) return tensor;
  if (!tensor.numel().Is(1) || IsComplex(tensor.dtype()) ||
      IsFloating(tensor.dtype()) != IsFloating(node.type().dtype())) {
    Fail(role, " ", node.name(), " must be one ",
         IsFloating(node.type().dtype()) ? "float" : "integer", ", but is ", tensor.type());
  }
  return Tensor::Number(tensor.ElementAt(0));
}

}  // namespace

Inputs Inputs::Read(const Options& options, Progress& progress) {
  Inputs inputs;
  for (const std::string& path : options.input_files) {
    progress.Stage("loading", path);
    std::map<std::string, std::string> unsupported;
    absl::StatusOr<Safetensors> file = LoadSupportedSafetensors(path, unsupported);
    if (!file.ok()) {
      FailWith(file.status().code(), file.status().message(),
               absl::EndsWithIgnoreCase(path, ".npy") ? "; use --input NAME=FILE.npy" : "");
    }
    // Only loading it as a program checks its weights, and gives those that are tied.
    if (file->metadata.contains(formats::kVersionField) &&
        KindOfModel(path) == formats::ModelKind::kSaved) {
      file->tensors = WeightsOf(inputs.saved.emplace(Model::Load(path, progress)));
    }
    for (auto& [name, tensor] : file->tensors) inputs.tensors[name] = std::move(tensor);
    for (const auto& [name, dtype] : unsupported) {
      inputs.tensors[name] = {};
      inputs.refusals[name] =
          absl::StrCat(path, ": tensor ", name, " has the unsupported dtype ", OneLine(dtype));
    }
  }
  for (const auto& [name, path] : options.input_arrays) {
    progress.Stage("loading", path);
    inputs.tensors[name] = ValueOrThrow(LoadNpy(path));
    inputs.arrays.push_back(name);
  }
  return inputs;
}

void Inputs::Rename(absl::FunctionRef<std::string(const std::string&)> rename) {
  NamedTensors renamed;
  std::map<std::string, std::string> moved_refusals;
  for (auto& [name, tensor] : tensors) {
    if (!renamed.emplace(rename(name), std::move(tensor)).second)
      Fail("the input ", OneLine(rename(name)), " is given under two names");
  }
  for (auto& [name, refusal] : refusals) moved_refusals.emplace(rename(name), std::move(refusal));
  for (std::string& name : arrays) name = rename(name);
  tensors = std::move(renamed);
  refusals = std::move(moved_refusals);
}

std::vector<Tensor> Inputs::Match(const std::vector<Node*>& nodes, std::string_view role,
                                  const NamedTensors& defaults, Progress& progress) const {
  for (const std::string& name : arrays) {
    if (std::ranges::count(nodes, name, &Node::name) == 0) {
      Fail("the model has no ", role, " ", OneLine(name), ". It takes:", DescribeInputs(nodes));
    }
  }
  NamedTensors given = tensors;
  std::vector<Tensor> values;
  std::vector<Node*> missing;
  for (Node* node : nodes) {
    if (const auto entry = given.extract(node->name())) {
      if (!entry.mapped().defined())
        Fail(refusals.at(node->name()), "; save it as ", node->type().dtype());
      values.push_back(AsValue(*node, role, entry.mapped()));
    } else if (defaults.contains(node->name())) {
      values.push_back(defaults.at(node->name()));
    } else if (node->type().is_number() && node->type().is_static()) {
      values.push_back(Tensor::Number(node->type().number()));
    } else {
      missing.push_back(node);
    }
  }
  if (!missing.empty()) {
    const bool one = missing.size() == 1;
    Fail(one ? "this " : "these ", role, one ? " is" : "s are",
         " missing:", DescribeInputs(missing), "\n",
         given.empty() ? absl::StrCat("Give ", role,
                                      "s with --inputs FILE.safetensors or --input NAME=FILE.npy.")
                       : absl::StrCat("Given, but not ", role, "s of the model: ", Names(given)));
  }
  // The results of an earlier run come along with its state.
  std::erase_if(given, [&](const auto& entry) {
    return entry.first.starts_with("output_") || defaults.contains(entry.first);
  });
  if (!given.empty()) progress.Note(absl::StrCat("ignoring what is no ", role, ": ", Names(given)));
  return values;
}

}  // namespace isotrace::cli
