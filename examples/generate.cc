// Continues a text with GPT-2 or a Llama-style model from Hugging Face, token by token.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "isotrace/examples/arguments.h"
#include "isotrace/examples/models/load_decoder.h"
#include "isotrace/examples/models/sampler.h"
#include "isotrace/examples/models/sequence.h"
#include "isotrace/examples/timing.h"
#include "isotrace/ir/error.h"
#include "isotrace/runtime/compile.h"

namespace isotrace::examples {
namespace {

constexpr char kUsage[] = R"(Usage: generate FOLDER [ID...] [OPTION...]

FOLDER holds the config.json and the safetensors files of GPT-2 or a Llama-style model. To get one,
use the `hf` command of the Python package huggingface_hub, or download them from huggingface.co:

  hf download openai-community/gpt2 config.json generation_config.json model.safetensors \
    tokenizer.json --local-dir gpt2

The prompt is a list of token ids, such as 15496,11,995, and is read from standard input if there is
none here. New ids go to standard output as they come. `benchmarks/tokens` converts text both ways.

  --tokens N        the most tokens to generate (default 64)
  --no-stop         go on past the token that ends a text
  --top-k K         draw from the K likeliest tokens (default 1, which is greedy)
  --temperature T   divide the logits by T before drawing (default 1)
  --seed S          for the draws (default 0)
  --compute TYPE    what products round their operands to: f32 (the default), bf16 or int8
  --weights TYPE    quantise matrices and tables to int8 or int4
  --int8            round the matrices to 8 bits, and compute in f32
  --profile         also list the kernels of the prompt, and of the last step
  --threads N       default: all cores
)";

struct Options {
  std::string folder, prompt;
  int tokens = 64;
  bool stop = true, profile = false;
  Sampling sampling;
  CompileOptions compile;
};

Options ParseOptions(const std::vector<std::string>& arguments) {
  Options options;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    const std::string name = arguments[i].substr(0, equals);
    const auto value = [&] {
      if (equals != std::string::npos) return arguments[i].substr(equals + 1);
      if (++i == arguments.size()) Fail(name, " needs a value");
      return arguments[i];
    };
    const auto integer = [&]<typename T>(T& target, int least) {
      if (const std::string text = value();
          !absl::SimpleAtoi(text, &target) || target < static_cast<T>(least)) {
        Fail(name, " needs an integer of at least ", least, ", not \"", text, "\"");
      }
    };
    const auto choose = [&]<typename T>(T& target, const std::map<std::string, T>& choices) {
      const std::string text = value();
      const auto found = choices.find(absl::AsciiStrToLower(text));
      if (found == choices.end()) Fail(name, " cannot be \"", text, "\"");
      target = found->second;
    };
    if (name == "--tokens") {
      integer(options.tokens, 1);
    } else if (name == "--top-k") {
      integer(options.sampling.top_k, 1);
    } else if (name == "--seed") {
      integer(options.sampling.seed, 0);
    } else if (name == "--threads") {
      integer(options.compile.threads, 1);
    } else if (name == "--temperature") {
      if (!absl::SimpleAtod(value(), &options.sampling.temperature)) Fail(name, " needs a number");
    } else if (name == "--compute") {
      using enum CompileOptions::Compute;
      choose(options.compile.compute, {{"f32", kFloat32}, {"bf16", kBFloat16}, {"int8", kInt8}});
    } else if (name == "--weights") {
      using enum CompileOptions::Weights;
      choose(options.compile.weights, {{"int8", kInt8}, {"int4", kInt4}});
    } else if (arguments[i] == "--no-stop") {
      options.stop = false;
    } else if (arguments[i] == "--profile") {
      options.profile = true;
    } else if (arguments[i] == "--int8") {
      options.compile.int8_weights = true;
    } else if (name.starts_with("--")) {
      Fail("there is no option ", arguments[i]);
    } else if (options.folder.empty()) {
      options.folder = arguments[i];
    } else {
      options.prompt += arguments[i] + " ";
    }
  }
  if (options.folder.empty()) Fail("the model's folder is missing");
  return options;
}

void Report(const char* stage, int64_t tokens, double milliseconds) {
  absl::FPrintF(stderr, "%s: %d tokens in %.1f ms, %.1f tokens a second.\n", stage, tokens,
                milliseconds, 1e3 * static_cast<double>(tokens) / milliseconds);
}

void Run(const Options& options) {
  Sampler sample(options.sampling);
  const std::vector<int64_t> prompt =
      ParseTokenIds(options.prompt.empty() ? std::string(std::istreambuf_iterator(std::cin), {})
                                           : options.prompt);

  const Stopwatch loading;
  const Decoder decoder = ValueOrThrow(LoadDecoder(UserPath(options.folder)));
  // The last token is never fed back.
  const int64_t capacity = std::ssize(prompt) + options.tokens - 1;
  if (capacity > decoder.sizes.max_length) {
    Fail("a prompt of ", prompt.size(), " and --tokens ", options.tokens, " need ", capacity,
         " positions, but the model has ", decoder.sizes.max_length);
  }
  const Executable step = ValueOrThrow(Compile(decoder.program, options.compile));
  Sequence sequence = ValueOrThrow(Sequence::Create(step, decoder.sizes, capacity));
  // The first run packs the weights, which is part of loading and not of the prompt's time.
  ValueOrThrow(sequence.Feed({prompt[0]}));
  ThrowIfError(sequence.Rewind(0));
  const double loading_ms = loading.Milliseconds();

  const Stopwatch reading;
  int64_t token = sample(ValueOrThrow(sequence.Feed(prompt)));
  const double reading_ms = reading.Milliseconds();

  const Stopwatch decoding;
  std::cout << token << std::flush;
  while (sequence.length() < capacity &&
         !(options.stop && std::ranges::count(decoder.stop_ids, token) > 0)) {
    token = sample(ValueOrThrow(sequence.Feed({token})));
    std::cout << " " << token << std::flush;
  }
  std::cout << "\n" << std::flush;
  if (!std::cout) Fail("cannot write to standard output");

  const double decoding_ms = decoding.Milliseconds();
  absl::FPrintF(stderr, "Loaded, traced and compiled in %.0f ms.\n", loading_ms);
  Report("Prompt", std::ssize(prompt), reading_ms);
  if (const int64_t steps = sequence.length() - std::ssize(prompt); steps > 0) {
    Report("Decoding", steps, decoding_ms);
  }
  if (!options.profile) return;
  ThrowIfError(sequence.Rewind(sequence.length() - 1));
  const std::string last_step = ProfileTable(ValueOrThrow(sequence.Profile({token})));
  ThrowIfError(sequence.Rewind(0));
  std::cerr << "\nThe prompt:\n"
            << ProfileTable(ValueOrThrow(sequence.Profile(prompt))) << "\nThe last step:\n"
            << last_step;
}

}  // namespace
}  // namespace isotrace::examples

int main(int argc, char** argv) {
  namespace examples = isotrace::examples;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
    std::cout << examples::kUsage;
    return 0;
  }
  const auto options = isotrace::Catch([&] { return examples::ParseOptions(arguments); });
  if (!options.ok()) {
    std::cerr << "generate: " << options.status().message() << "\n\n" << examples::kUsage;
    return 2;
  }
  const absl::Status status = isotrace::Catch([&] { examples::Run(*options); });
  if (!status.ok()) std::cerr << "generate: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
