// A trace begun inside another trace leaves no mark on it.
//
// A mode traces each `expand` that it sees, as a back end does to ask "can I run what this op turns
// into?". The symbolic trace around it comes out as if that had never happened.
#include <iostream>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

namespace {

using namespace isotrace;

class TraceEachExpand final : public FunctionMode {
 public:
  Tensors Handle(const OpCall& call) override {
    if (call.name() == "expand") {
      const Program inner = ValueOrThrow(TraceCall(call, {.mode = TraceMode::kReal}));
      std::cerr << "The mode traced this call:\n" << inner << "\nThe outer graph:\n";
    }
    return Dispatch(call);
  }
};

}  // namespace

int main() {
  const auto func = [](const Tensor& a, const Tensor& b) {
    return expand(b, {1, a.size(0), b.size(-1)});
  };
  const Tensor a = Tensor::FromVector<float>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {3, 4});
  const Tensor b = Tensor::FromVector<float>({1, 2, 3, 4});

  TraceEachExpand mode;
  const ModeScope scope(mode);
  const absl::StatusOr<Program> outer =
      Trace({.mode = TraceMode::kSymbolic, .names = {"a", "b"}}, func, a, b);
  if (!outer.ok()) {
    std::cerr << outer.status() << "\n";
    return 1;
  }
  std::cout << outer->ToTable();
}
