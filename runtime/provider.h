// Running calls of a compiled program on kernels of your own. docs/extending.md is the guide.
#ifndef ISOTRACE_RUNTIME_PROVIDER_H_
#define ISOTRACE_RUNTIME_PROVIDER_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "isotrace/ir/node.h"
#include "isotrace/kernels/run_context.h"  // IWYU pragma: export

namespace isotrace {

// A source of kernels, for CompileOptions::providers. They run as steps of the plan, in its arena
// and on its threads. Any thread may call a provider or run its kernels, and several at once.
class KernelProvider {
 public:
  struct Kernel {
    // The operands are the call's, and then its results. Each is dense and row-major. A number is
    // one bool, i64 or f64, and an absent operand keeps its place.
    std::function<void(const kernels::RunContext&)> run;
    size_t scratch_bytes = 0;
  };

  virtual ~KernelProvider() = default;

  // An identifier, for CompileOptions::kernels and for profiles.
  virtual std::string name() const = 0;

  // Whether it wants this call, whose sizes may be symbolic. Only Compile asks, with no mode
  // active. A composite that it takes stays whole, and a custom op cuts no stage. It is never given
  // control flow, `item` or a call that draws random numbers.
  virtual bool Takes(const Node& call) const = 0;

  // If so, Compile gathers the calls that it takes, whole or as the ops that they turn into, into
  // as few `partition` calls as can be. It is then given only those.
  virtual bool TakesPartitions() const { return false; }

  // The kernel of a call that it takes, once for each choice of sizes. Every size of `call` is an
  // integer, also in a partition's body. An operand that is a capture is a constant: its
  // CapturedValue keeps its address and its data while the executable lives. `call` outlives the
  // kernel. With no kernel, the call goes to the next provider.
  virtual std::optional<Kernel> Prepare(const Node& call,
                                        const kernels::Threads& threads) const = 0;
};

}  // namespace isotrace

#endif  // ISOTRACE_RUNTIME_PROVIDER_H_
