#include "isotrace/cli/options.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "isotrace/ir/error.h"
#include "isotrace/runtime/compile.h"

#if CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR < 206
#error "isotrace needs CLI11 2.6 or later."
#endif

namespace isotrace::cli {
namespace {

using enum Command;

struct CommandSpec {
  Command command;
  std::string_view name, synopsis, summary, details;
};

constexpr CommandSpec kCommands[] = {
    {kRun, "run", "MODEL --inputs IN.safetensors --output OUT.safetensors [--threads N]",
     "Runs a model once and saves its results.",
     "Inputs are matched by the names that `isotrace show MODEL` lists. Results are named "
     "output_0,\n"
     "output_1 and so on. A buffer or an input that the model changes is saved too, under its own\n"
     "name, so a last `--inputs OUT.safetensors` goes on from that state."},
    {kBench, "bench", "MODEL --inputs IN.safetensors [--threads N] [--seconds S] [--json]",
     "Times a model.",
     "The time to the first result covers loading, compiling and one run. The other times are of\n"
     "the runs after it, all on the same inputs."},
    {kShow, "show", "MODEL [--format table|text|dot] [--compiled]",
     "Lists the inputs that a model expects, and prints its graph.",
     "The text format can be edited and given as a MODEL. Draw the dot format with Graphviz:\n"
     "isotrace show model.pt2 --format dot | dot -Tsvg > model.svg"},
    {kConvert, "convert", "MODEL --output SAVED",
     "Saves a model with its weights and state as one file, which is a MODEL again.",
     "A graph in text form takes the values of its captures from --inputs and --input. To edit a\n"
     "saved program, change what `isotrace show SAVED --format text` prints, and convert that\n"
     "with `--inputs SAVED`."},
};

constexpr std::string_view kAboutModels =
    "MODEL is a .pt2 archive from torch.export.save, a saved program or a graph in text form.\n"
    "The exit status is 0, 1 for a bad file, a bad input or an exceeded limit, or 2 for bad "
    "usage.\n";

constexpr int kMaxThreads = 1024;
constexpr double kMaxSeconds = 86400;
constexpr size_t kMaxMebibytes = size_t{1} << 30;

void AddArray(Options& options, std::string_view value) {
  const size_t split = value.find('=');
  if (split == 0 || split == std::string_view::npos || split + 1 == value.size()) {
    Fail("--input takes NAME=FILE.npy, not '", value, "'; a safetensors file goes with --inputs");
  }
  if (!options.input_arrays.emplace(value.substr(0, split), value.substr(split + 1)).second) {
    Fail("--input gives ", value.substr(0, split), " twice");
  }
}

void SetThreads(Options& options, std::string_view value) {
  if (!absl::SimpleAtoi(value, &options.threads) || options.threads < 1 ||
      options.threads > kMaxThreads) {
    Fail("--threads takes a whole number from 1 to ", kMaxThreads, ", not '", value, "'");
  }
}

void SetSeconds(Options& options, std::string_view value) {
  const bool parsed = absl::SimpleAtod(value, &options.seconds);
  if (parsed && options.seconds >= 0 && options.seconds <= kMaxSeconds) return;
  Fail("--seconds takes a number from 0 to ", kMaxSeconds, ", such as 0.5, not '", value, "'");
}

void SetTimeout(Options& options, std::string_view value) {
  if (absl::SimpleAtod(value, &options.timeout) && options.timeout > 0) return;
  Fail("--timeout takes a number of seconds above 0, such as 30 or 0.5, not '", value, "'");
}

void SetMemory(Options& options, std::string_view value) {
  if (!absl::SimpleAtoi(value, &options.memory_mib) || options.memory_mib < 1 ||
      options.memory_mib > kMaxMebibytes) {
    Fail("--memory-mib takes a whole number of MiB from 1 to ", kMaxMebibytes,
         ", such as 2048 for 2 GiB, not '", value, "'");
  }
}

void AddGroup(Options& options, std::string_view value) {
  const std::pair<std::string, std::string_view> parts =
      absl::StrSplit(value, absl::MaxSplits('=', 1));
  for (const std::string_view set : absl::StrSplit(parts.second, '/')) {
    std::vector<int64_t>& ranks = options.groups[parts.first].emplace_back();
    for (const std::string_view rank : absl::StrSplit(set, ',')) {
      if (!absl::SimpleAtoi(rank, &ranks.emplace_back()))
        Fail("--group needs a name and ranks, as in pytorch:1=0,1/2,3");
    }
  }
}

void SetOutput(Options& options, std::string_view value) {
  if (!options.output.empty()) Fail("--output is given twice");
  options.output = value;
}

void SetFormat(Options& options, std::string_view value) {
  if (value != "table" && value != "text" && value != "dot") {
    Fail("--format takes table, text or dot, not '", value, "'");
  }
  options.format = value == "table"  ? Format::kTable
                   : value == "text" ? Format::kText
                                     : Format::kDot;
}

void SetCompute(Options& options, std::string_view value) {
  using enum CompileOptions::Compute;
  const std::string name = absl::AsciiStrToLower(value);
  if (name != "f32" && name != "bf16" && name != "int8")
    Fail("--compute takes f32, bf16 or int8, not '", value, "'");
  options.compute = name == "f32" ? kFloat32 : name == "bf16" ? kBFloat16 : kInt8;
}

void SetWeights(Options& options, std::string_view value) {
  using enum CompileOptions::Weights;
  const std::string name = absl::AsciiStrToLower(value);
  if (name != "int8" && name != "int4")
    Fail("--weights takes int8 or int4, not '", value, "'; a file of weights goes with --inputs");
  options.weights = name == "int8" ? kInt8 : kInt4;
}

void SetKernels(Options& options, std::string_view value) {
  options.kernels =
      absl::StrSplit(absl::AsciiStrToLower(value), absl::ByAnyChar(", "), absl::SkipEmpty());
  const std::vector<std::string> known = ProviderNames();
  const auto fits = [&](const std::string& name) {
    return std::ranges::count(known, name) == 1 && std::ranges::count(options.kernels, name) == 1;
  };
  if (!options.kernels.empty() && std::ranges::all_of(options.kernels, fits)) return;
  Fail("--kernels takes some of ", absl::StrJoin(known, ","), ", each once and in any order, not '",
       value, "'");
}

struct Flag {
  bool Suits(Command command) const { return std::ranges::count(commands, command) > 0; }

  std::string_view name, value;  // A switch has no value.
  Command commands[std::size(kCommands)];
  std::string_view help;
  void (*set)(Options&, std::string_view value);
};

constexpr Flag kFlags[] = {
    {"--inputs",
     "FILE",
     {kRun, kBench, kConvert},
     "safetensors, a shard index or a saved program; of several, the later win",
     [](Options& options, std::string_view value) { options.input_files.emplace_back(value); }},
    {"--input",
     "NAME=FILE.npy",
     {kRun, kBench, kConvert},
     "one tensor, which wins over --inputs",
     AddArray},
    {"--output",
     "FILE",
     {kRun},
     "a safetensors file, or FILE.npy for a model with one result",
     SetOutput},
    {"--output", "SAVED", {kConvert}, "the file to write", SetOutput},
    {"--program",
     "NAME",
     {kRun, kBench, kShow, kConvert},
     "which to take, of a .pt2 archive with several programs",
     [](Options& options, std::string_view value) { options.program = value; }},
    {"--group",
     "NAME=RANKS",
     {kRun, kBench},
     "under mpirun, the ranks of a model's process group, as in pytorch:1=0,1/2,3",
     AddGroup},
    {"--pack",
     "",
     {kConvert},
     "run it once on the inputs, and also save its weights as that packed them",
     [](Options& options, std::string_view) { options.pack = true; }},
    {"--threads",
     "N",
     {kRun, kBench},
     "the most threads to use (default: one for each CPU)",
     SetThreads},
    {"--compute",
     "TYPE",
     {kRun, kBench, kShow, kConvert},
     "what products round their operands to: f32 (the default), bf16 or int8",
     SetCompute},
    {"--weights",
     "TYPE",
     {kRun, kBench, kShow, kConvert},
     "quantise constant matrices and tables to int8 or int4",
     SetWeights},
    {"--check",
     "",
     {kRun},
     "also run in f32, and report the errors and the calls where they arise",
     [](Options& options, std::string_view) { options.check = true; }},
    {"--int8-weights",
     "",
     {kRun, kBench},
     "store constant matrices as int8: a quarter of the memory, and a small error",
     [](Options& options, std::string_view) { options.int8_weights = true; }},
    {"--kernels",
     "LIST",
     {kRun, kBench, kShow},
     "the providers of kernels, first choice first (default: simd,onednn,reference)",
     SetKernels},
    {"--seconds", "S", {kBench}, "how long to keep running (default: 3)", SetSeconds},
    {"--json",
     "",
     {kBench},
     "print one JSON object, with median_ms and first_result_ms",
     [](Options& options, std::string_view) { options.json = true; }},
    {"--profile",
     "",
     {kBench},
     "also list each kernel with its time, GFLOP/s and GB/s",
     [](Options& options, std::string_view) { options.profile = true; }},
    {"--chrome-trace",
     "FILE",
     {kBench},
     "save the kernels of one run as JSON for chrome://tracing or Perfetto",
     [](Options& options, std::string_view value) { options.chrome_trace = value; }},
    {"--format", "FORMAT", {kShow}, "table (the default), text or dot", SetFormat},
    {"--compiled",
     "",
     {kShow},
     "show the graph after the compiler's passes, its kernels and their providers",
     [](Options& options, std::string_view) { options.compiled = true; }},
    {"--timeout",
     "SECONDS",
     {kRun, kBench, kShow, kConvert},
     "give up after this long",
     SetTimeout},
    {"--memory-mib",
     "N",
     {kRun, kBench, kShow, kConvert},
     "give up if tensors need more memory than this, apart from the weights",
     SetMemory},
};

std::string Synopsis(Command command) {
  std::string text;
  for (const CommandSpec& spec : kCommands) {
    if (command != kNone && command != spec.command) continue;
    absl::StrAppend(&text, text.empty() ? "Usage: " : "       ", "isotrace ", spec.name, " ",
                    spec.synopsis, "\n");
  }
  return text;
}

using Words = std::vector<std::string_view>;

void AddFlag(CLI::App& command, const Flag& flag, const Words& words, Options& options) {
  const std::string name(flag.name);
  CLI::Option* option = nullptr;
  if (flag.value.empty()) {
    option = command.add_flag(name)->each([&](const std::string& value) {
      if (value != "true") Fail(flag.name, " takes no value");
      flag.set(options, "");
    });
  } else {
    option = command.add_option(name)->type_name(std::string(flag.value));
    option->take_all()->each([&](const std::string& value) {
      const bool is_next_option = value.starts_with("--") && std::ranges::count(words, value) > 0;
      if (value.empty() || is_next_option) Fail(flag.name, " needs ", flag.value);
      flag.set(options, value);
    });
  }
  option->description(std::string(flag.help))->trigger_on_parse();
}

// Words that it does not know are left over, for RefuseLeftOver.
void Describe(CLI::App& app, const Words& words, Options& options) {
  const auto formatter = std::make_shared<CLI::Formatter>();
  formatter->enable_footer_formatting(false);
  formatter->right_column_width(80);
  app.formatter(formatter)->allow_extras()->require_subcommand(0, 1);
  app.usage(Synopsis(kNone));
  app.footer(absl::StrCat(kAboutModels, "`isotrace COMMAND --help` lists a command's options."));
  app.add_flag("--version", options.version, "print the version");
  for (const CommandSpec& spec : kCommands) {
    CLI::App& command = *app.add_subcommand(std::string(spec.name), std::string(spec.summary));
    command.usage(Synopsis(spec.command));
    command.footer(absl::StrCat(spec.details, "\n\n", kAboutModels));
    command.preparse_callback([&](size_t) { options.command = spec.command; });
    command.add_option("MODEL", options.model)->group("");
    command.add_flag("--version", options.version)->group("");
    for (const Flag& flag : kFlags) {
      if (flag.Suits(spec.command)) AddFlag(command, flag, words, options);
    }
  }
}

void RefuseLeftOver(std::string_view word, Command command) {
  if (word == "--") return;
  if (!word.starts_with('-')) {
    if (command == kNone) Fail("there is no command '", word, "'");
    Fail("there can be only one MODEL, but '", word, "' follows it");
  }
  const std::string_view name = word.substr(0, word.find('='));
  if (std::ranges::count(kFlags, name, &Flag::name) == 0) Fail("there is no option ", name);
  if (command == kNone) Fail("the command must come before ", name);
  Fail(std::ranges::find(kCommands, command, &CommandSpec::command)->name, " has no option ", name);
}

// Word processors turn the two hyphens of a pasted option into one dash.
void RefuseDashes(const Words& words) {
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const auto takes_it = [&](const Flag& flag) {
      return flag.name == words[i - 1] && !flag.value.empty();
    };
    if (i > 0 && std::ranges::any_of(kFlags, takes_it)) continue;
    if (words[i].starts_with("\u2013") || words[i].starts_with("\u2014"))
      Fail("an option starts with two hyphens, not with a dash: --", words[i].substr(3));
  }
}

void Parse(Options& options, const Words& words) {
  RefuseDashes(words);
  CLI::App app("", "isotrace");
  Describe(app, words, options);
  std::vector<std::string> reversed(words.rbegin(), words.rend());
  if (!words.empty() && words[0] == "help") reversed.back() = "--help";
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    options.help = app.help();
  } catch (const CLI::ParseError& error) {
    Fail(error.what());
  }
  for (const std::string& word : app.remaining()) RefuseLeftOver(word, kNone);
  for (const CLI::App* command : app.get_subcommands()) {
    for (const std::string& word : command->remaining()) RefuseLeftOver(word, options.command);
  }
  if (!options.help.empty() || options.version) return;
  if (options.command == kNone) Fail("a command is missing");
  if (options.model.empty()) Fail("MODEL is missing");
  if ((options.command == kRun || options.command == kConvert) && options.output.empty()) {
    Fail("--output is missing");
  }
  if (options.command == kBench && options.timeout > 0 && options.timeout <= options.seconds) {
    Fail("--timeout covers the timed runs too, so it must exceed --seconds, which is ",
         options.seconds);
  }
}

}  // namespace

absl::StatusOr<Options> ParseOptions(const std::vector<std::string_view>& arguments) {
  Options options;
  const absl::Status status = Catch([&] { Parse(options, arguments); });
  if (status.ok()) return options;
  return absl::InvalidArgumentError(
      absl::StrCat(status.message(), "\n", Synopsis(options.command), "Add --help for more."));
}

}  // namespace isotrace::cli
