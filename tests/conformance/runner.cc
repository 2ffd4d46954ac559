// Runs archives for tests/conformance/run, which starts it once. Each request is a line on standard
// input, and has a line in reply: "ok", "unsupported REASON" or "error REASON".
//
//   compiled FOLDER, reference FOLDER: runs FOLDER/model.pt2 on FOLDER/inputs.safetensors and
//   writes
//                                      FOLDER/outputs.safetensors. Tensors are named 0, 1 and so
//                                      on.
//   bound OVERLOAD:                    whether the overload has a binding.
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

namespace isotrace {
namespace {

std::vector<Tensor> Compute(const Program& program, const std::vector<Tensor>& inputs,
                            bool compiled) {
  if (compiled) return ValueOrThrow(ValueOrThrow(Compile(program)).Run(inputs));
  const BackendScope scope(ReferenceBackend());
  return program.Call(inputs);
}

void Run(const std::string& folder, bool compiled) {
  ModelState state;
  const Program program = ValueOrThrow(LoadPt2(folder + "/model.pt2", &state));
  const Safetensors given = ValueOrThrow(LoadSafetensors(folder + "/inputs.safetensors"));
  std::vector<Tensor> inputs;
  while (inputs.size() < given.tensors.size())
    inputs.push_back(given.tensors.at(std::to_string(inputs.size())));
  for (const auto& [name, buffer] : state.buffers) inputs.push_back(buffer);

  manual_seed(0);
  Safetensors outputs;
  for (const Tensor& result : Compute(program, inputs, compiled)) {
    outputs.tensors.emplace(std::to_string(outputs.tensors.size()), to(result, result.dtype()));
  }
  ThrowIfError(SaveSafetensors(folder + "/outputs.safetensors", outputs));
}

void Serve(const std::string& request) {
  const std::pair<std::string, std::string> words =
      absl::StrSplit(request, absl::MaxSplits(' ', 1));
  if (words.first != "bound") {
    Run(words.second, words.first == "compiled");
  } else if (aten::FindOverload(words.second).binding == nullptr &&
             aten::FindOverload("complex::" + std::string(words.second)).binding == nullptr) {
    FailWith(absl::StatusCode::kUnimplemented, "no binding");
  }
}

}  // namespace
}  // namespace isotrace

int main() {
  for (std::string request; std::getline(std::cin, request);) {
    const absl::Status status = isotrace::Catch([&] { isotrace::Serve(request); });
    const char* kind = status.ok()                     ? "ok"
                       : absl::IsUnimplemented(status) ? "unsupported "
                                                       : "error ";
    std::cout << kind << absl::StrReplaceAll(status.message(), {{"\n", " "}}) << '\n' << std::flush;
  }
}
