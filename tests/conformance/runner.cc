// Runs archives for tests/conformance/run, which starts it once. Each request is a line on standard
// input, and has a line in reply: "ok", "unsupported REASON" or "error REASON".
//
// "compiled FOLDER" and "reference FOLDER" run FOLDER/model.pt2 on FOLDER/inputs.safetensors, and
// write FOLDER/outputs.safetensors. Tensors are named 0, 1 and so on. If the metadata has fields
// such as "differentiate 0", with a count of results, it writes the gradients in those inputs.
// "bound OVERLOAD" follows its "ok" with the names of the overload's binding.
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/reference_backend.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using List = std::vector<Tensor>;

std::vector<Tensor> Compute(const Program& program, const std::vector<Tensor>& inputs,
                            bool compiled) {
  if (compiled) return ValueOrThrow(ValueOrThrow(Compile(program)).Run(inputs));
  const BackendScope scope(ReferenceBackend());
  return program.Call(inputs);
}

// Each cotangent is a function of its result, so it follows that if the order is arbitrary.
Program Gradient(const Program& program, const Safetensors& given, const List& inputs) {
  std::vector<size_t> chosen;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (given.metadata.contains(absl::StrCat("differentiate ", i))) chosen.push_back(i);
  }
  const size_t count = std::stoul(given.metadata.begin()->second);
  const auto gradient = [&](const List& all) {
    List some;
    for (const size_t i : chosen) some.push_back(all[i]);
    const auto function = [&](const List& varied) {
      List arguments = all;
      for (size_t i = 0; i < chosen.size(); ++i) arguments[chosen[i]] = varied[i];
      List results = program.Call(arguments);
      results.resize(count);
      std::erase_if(results, [](const Tensor& y) { return !IsFloating(y.dtype()); });
      return results;
    };
    auto [cotangents, pull] = Vjp(function, some);
    for (Tensor& y : cotangents) y = atan(nan_to_num(y)) + 0.25;
    return pull(cotangents);
  };
  return ValueOrThrow(Trace({.mode = TraceMode::kFake}, gradient, inputs));
}

void Run(const std::string& folder, bool compiled) {
  ModelState state;
  Program program = ValueOrThrow(LoadPt2(folder + "/model.pt2", &state));
  const Safetensors given = ValueOrThrow(LoadSafetensors(folder + "/inputs.safetensors"));
  std::vector<Tensor> inputs;
  while (inputs.size() < given.tensors.size())
    inputs.push_back(given.tensors.at(std::to_string(inputs.size())));
  for (const auto& [name, buffer] : state.buffers) inputs.push_back(buffer);
  if (!given.metadata.empty()) program = Gradient(program, given, inputs);

  manual_seed(0);
  Safetensors outputs;
  for (const Tensor& result : Compute(program, inputs, compiled)) {
    outputs.tensors.emplace(std::to_string(outputs.tensors.size()), to(result, result.dtype()));
  }
  ThrowIfError(SaveSafetensors(folder + "/outputs.safetensors", outputs));
}

std::string Serve(const std::string& request) {
  const std::pair<std::string, std::string> words =
      absl::StrSplit(request, absl::MaxSplits(' ', 1));
  if (words.first != "bound") {
    Run(words.second, words.first == "compiled");
    return "";
  }
  const aten::Binding* binding = aten::FindOverload(words.second).binding;
  if (binding == nullptr) FailWith(absl::StatusCode::kUnimplemented, "no binding");
  return std::string(binding->names);
}

}  // namespace
}  // namespace isotrace

int main() {
  for (std::string request; std::getline(std::cin, request);) {
    std::string reply;
    const absl::Status status = isotrace::Catch([&] { reply = isotrace::Serve(request); });
    const char* kind = status.ok()                     ? "ok "
                       : absl::IsUnimplemented(status) ? "unsupported "
                                                       : "error ";
    std::cout << kind << reply << absl::StrReplaceAll(status.message(), {{"\n", " "}}) << '\n'
              << std::flush;
  }
}
