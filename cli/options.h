// The command line: its options, its help and its parser.
#ifndef ISOTRACE_CLI_OPTIONS_H_
#define ISOTRACE_CLI_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "isotrace/runtime/compile_options.h"

namespace isotrace::cli {

enum class Command : uint8_t { kNone, kRun, kBench, kShow, kConvert };
enum class Format : uint8_t { kTable, kText, kDot };

struct Options {
  Command command = Command::kNone;
  // If help or the version is asked for, nothing else is needed.
  std::string help;
  bool version = false;
  std::string model;
  std::string program;  // Of an archive with several.
  // From the name of a process group to the sets of ranks that it means, each for its own members.
  std::map<std::string, std::vector<std::vector<int64_t>>> groups;
  std::vector<std::string> input_files;
  std::map<std::string, std::string> input_arrays;  // From a name to an npy file.
  std::string output;
  int threads = 0;
  double timeout = 0;  // In seconds. For these two, 0 is no limit.
  size_t memory_mib = 0;
  double seconds = 3;
  bool int8_weights = false;
  CompileOptions::Compute compute = CompileOptions::Compute::kFloat32;
  CompileOptions::Weights weights = CompileOptions::Weights::kAsStored;
  bool check = false;
  bool pack = false;
  std::vector<std::string> kernels;
  bool json = false;
  bool profile = false;
  std::string chrome_trace;
  Format format = Format::kTable;
  bool compiled = false;
};

// `arguments` are those after the program's name. An error is one of usage, and ends in a synopsis.
absl::StatusOr<Options> ParseOptions(const std::vector<std::string_view>& arguments);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_OPTIONS_H_
