// Traces a small model once, compiles it once, and runs it at two batch sizes.
#include <iostream>

#include "absl/strings/str_format.h"
#include "isotrace/examples/timing.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

using namespace isotrace;

int main() {
  // A model is an ordinary function of tensors. The graph captures the weights that it uses.
  const Tensor up = randn({256, 64}) / 8, bias = randn({256}), down = randn({64, 256}) / 16;
  const auto model = [&](const Tensor& x) {
    const Tensor hidden = gelu(linear(x, up, bias));
    return softmax(x + linear(hidden, down), -1);
  };

  // The example has 4 rows, but in the graph their number is the symbol `batch`.
  const TraceOptions options = {.mode = TraceMode::kSymbolic,
                                .names = {"x"},
                                .dims = {{"x", {Dim::Named("batch"), Dim::Static()}}}};
  // Trace, Compile and Run return an absl::StatusOr. ValueOrThrow turns a failure into an Error.
  const Program program = ValueOrThrow(Trace(options, model, randn({4, 64})));
  std::cout << "The traced graph:\n\n" << program << "\n";

  const Executable executable = ValueOrThrow(Compile(program));
  std::cout
      << "One executable, at two sizes:\n\nbatch  eager ms  compiled ms  largest difference\n";
  for (const int batch : {1, 512}) {
    const Tensor x = randn({batch, 64});
    const auto eager = [&] { return model(x); };
    const auto compiled = [&] { return ValueOrThrow(executable.Run({x}))[0]; };
    const float difference = amax(abs(compiled() - eager())).item<float>();
    absl::PrintF("%5d  %8.3f  %11.3f  %18.1e\n", batch, examples::BestMilliseconds(eager),
                 examples::BestMilliseconds(compiled), difference);
  }

  std::cout << "\nAn input that does not fit is an error:\n\n"
            << executable.Run({randn({4, 65})}).status().message() << "\n";
}
