// Compiles a Program for the CPU. docs/runtime.md is the guide.
#ifndef ISOTRACE_RUNTIME_COMPILE_H_
#define ISOTRACE_RUNTIME_COMPILE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "isotrace/runtime/compile_options.h"
#include "isotrace/runtime/jit.h"      // IWYU pragma: export
#include "isotrace/runtime/profile.h"  // IWYU pragma: export
#include "isotrace/tracer/program.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace {

// The caller's memory for one result, aligned for its dtype.
struct OutputBuffer {
  void* data = nullptr;
  size_t bytes = 0;
};

// Serves every size that its program's guards allow. It is cheap to copy, and any number of threads
// may run it at once.
class Executable {
 public:
  // Takes a tensor for each placeholder. The errors are those of Program::Call, which it falls back
  // on under an active mode, and for tensors that are being traced or have no data.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs,
                                          const RunLimits& limits = {}) const;
  // The same, but a result may take over the memory of an input that nobody else holds. If the
  // inputs fail their checks, they are left as they were.
  absl::StatusOr<std::vector<Tensor>> Run(std::vector<Tensor>&& inputs,
                                          const RunLimits& limits = {}) const;
  // Leaves the results in `outputs`. A tensor that is there already is written over if it has the
  // result's type and nobody else holds it, so a loop that passes the same list allocates nothing.
  // After a failure other than of the inputs' checks, `outputs` may hold undefined tensors.
  absl::Status RunInto(absl::Span<const Tensor> inputs, std::vector<Tensor>& outputs,
                       const RunLimits& limits = {}) const;
  // Writes each result at the start of its buffer, and returns tensors that borrow them. A buffer
  // may be larger than its result, but must not overlap another or an input. That of a number is
  // not used. After a failure the buffers hold anything.
  absl::StatusOr<std::vector<Tensor>> RunIntoBuffers(absl::Span<const Tensor> inputs,
                                                     absl::Span<const OutputBuffer> buffers,
                                                     const RunLimits& limits = {}) const;

  // Run, with the nested arguments and result of Program::Invoke. An argument that is passed with
  // std::move is donated, unless the inputs fail their checks.
  template <typename Result = Tensor, typename... Arguments>
  absl::StatusOr<Result> Invoke(Arguments&&... arguments) const {
    return Catch([&] {
      const auto donate = [&] { (Drop<Arguments>(arguments), ...); };
      return Unflatten<Result>(program().result_structure(),
                               RunTree(Flatten(std::tie(arguments...)), donate));
    });
  }

  // Runs once, and lists the kernels in the order in which they ran.
  absl::StatusOr<std::vector<StepProfile>> Profile(std::vector<Tensor> inputs) const;

  // What was compiled.
  const Program& program() const;
  // The same, with the weights that the runs so far have packed. Save writes those too, and Compile
  // then maps them instead of packing, on the same kind of processor. Any change to the program
  // drops them.
  Program PackedProgram() const;
  // The graph after the passes.
  const Graph& graph() const;
  // Each set of two or more calls, of that graph or of a subgraph, that become one kernel.
  std::vector<std::vector<const Node*>> fused_groups() const;
  // The text of that graph, and then a line for each kernel with its provider. Where that depends
  // on sizes that are symbolic, the line has the providers that are asked in turn.
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Executable);

  struct Statistics {
    size_t cached_plans = 0;
    size_t packed_weight_bytes = 0;  // Also those that it shares with others, or maps.
    // The largest arena that a run has needed, and the most that was in use in one at any step.
    size_t arena_bytes = 0;
    size_t live_bytes = 0;
  };
  Statistics statistics() const;

 private:
  struct State;
  friend class Runner;
  friend absl::StatusOr<Executable> Compile(const Program& program, const CompileOptions& options);

  explicit Executable(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  template <typename Argument>
  static void Drop(Argument& argument) {
    if constexpr (!std::is_reference_v<Argument>) {
      [[maybe_unused]] const auto dropped = std::move(argument);
    }
  }
  // Both throw. The second donates, and after a failure leaves what there is of the inputs and
  // results.
  std::vector<Tensor> RunTree(FlatTree arguments, absl::FunctionRef<void()> on_donation) const;
  void RunSalvaging(std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const;

  std::shared_ptr<const State> state_;
};

// No mode sees anything of it. Kernels are chosen and weights packed by the first run that needs
// them.
absl::StatusOr<Executable> Compile(const Program& program, const CompileOptions& options = {});

// The program with its constant matrices and tables as integers behind `dequantize`, to save or to
// compile. No mode sees anything of it.
absl::StatusOr<Program> QuantizeWeights(const Program& program, CompileOptions::Weights weights);

// What CompileOptions::disabled accepts.
std::vector<std::string> OptimizationNames();
// The library's providers of kernels, in their default order.
std::vector<std::string> ProviderNames();

}  // namespace isotrace

#endif  // ISOTRACE_RUNTIME_COMPILE_H_
