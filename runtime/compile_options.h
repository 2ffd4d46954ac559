// How a program is compiled.
#ifndef ISOTRACE_RUNTIME_COMPILE_OPTIONS_H_
#define ISOTRACE_RUNTIME_COMPILE_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace isotrace {

class Graph;
class KernelProvider;

struct CompileOptions {
  enum class Compute : uint8_t { kFloat32, kBFloat16, kInt8 };
  enum class Weights : uint8_t { kAsStored, kInt8, kInt4 };

  // The most that one run uses. 0 is as many as the CPUs that the process may use.
  int threads = 0;
  // Stores the constant matrices of products as int8, with a scale for each 32 weights of a column.
  // Arithmetic stays f32. Like `compute` and `weights`, it changes results by more than rounding.
  bool int8_weights = false;
  // Names from OptimizationNames(). Turning one off changes speed, memory and rounding only.
  std::vector<std::string> disabled;
  // How many combinations of input sizes keep their prepared steps.
  size_t cached_plans = 64;
  // Called after each graph pass that changed something.
  std::function<void(std::string_view pass, const Graph&)> on_pass;
  // The providers of kernels, by name. Each call goes to the first that takes it. By default they
  // are those below, and then ProviderNames().
  std::vector<std::string> kernels;
  // Your own: see isotrace/runtime/provider.h.
  std::vector<std::shared_ptr<const KernelProvider>> providers;
  // What products and convolutions round their operands to. docs/precision.md is the guide.
  Compute compute = Compute::kFloat32;
  // What constant matrices and tables are quantised to, as by QuantizeWeights.
  Weights weights = Weights::kAsStored;
  // If it is set, the executable lets go of the weights that are in memory, and maps a copy from a
  // file that it writes in this folder. Once you drop the program, only the packed weights stay
  // resident.
  std::string spill_folder;
};

}  // namespace isotrace

#endif  // ISOTRACE_RUNTIME_COMPILE_OPTIONS_H_
