// Fine-tunes an exported classifier with AdamW, and saves it for isotrace and for PyTorch.
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "isotrace/examples/arguments.h"
#include "isotrace/examples/models/fine_tuning.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/formats/saved_program.h"

namespace isotrace::examples {
namespace {

constexpr char kUsage[] = R"(Usage: finetune MODEL.pt2 BATCHES.safetensors FOLDER [RATE [PREFIX]]
BATCHES has `labels` and each input of the model, with a first dimension of steps. It trains the
parameters whose names start with PREFIX, and writes model.isotrace and state_dict.safetensors.
)";

void Train(const std::vector<std::string>& arguments, double rate) {
  ModelState state;
  const Program model = ValueOrThrow(LoadPt2(UserPath(arguments[0]), &state));
  if (!state.buffers.empty()) Fail("the model changes its buffers; export it after eval()");
  const Program::Weights batches = ValueOrThrow(LoadSafetensors(UserPath(arguments[1]))).tensors;
  const auto named = [&](const std::string& name) {
    if (!batches.contains(name)) Fail(arguments[1], " has no tensor named ", name);
    return batches.at(name);
  };
  const std::filesystem::path folder = UserPath(arguments[2]);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) Fail(arguments[2], ": ", error.message());

  FineTuning training(model, arguments.size() > 4 ? arguments[4] : "", rate);
  for (int64_t step = 0; step < named("labels").size(0).value(); ++step) {
    std::vector<Tensor> inputs;
    for (const Node* input : model.graph().placeholders())
      inputs.push_back(select(named(input->name()), 0, step));
    std::cout << training.Step(inputs, select(named("labels"), 0, step)).item<float>() << std::endl;
  }

  const Program trained = training.Trained();
  ThrowIfError(Save(folder / "model.isotrace", trained));
  ThrowIfError(SaveSafetensors(folder / "state_dict.safetensors", {trained.weights()}));
}

}  // namespace
}  // namespace isotrace::examples

int main(int argc, char** argv) {
  using namespace isotrace::examples;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  double rate = 2e-5;
  if (argc < 4 || argc > 6 || (argc > 4 && (!absl::SimpleAtod(argv[4], &rate) || !(rate > 0)))) {
    std::cerr << kUsage;
    return 2;
  }
  const absl::Status status = isotrace::Catch([&] { Train(arguments, rate); });
  if (!status.ok()) std::cerr << "finetune: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
