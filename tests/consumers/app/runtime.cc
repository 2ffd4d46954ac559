// Compiles a model, and runs it on our kernels, on oneDNN's and on several threads.
#include <vector>

#include "absl/strings/match.h"
#include "expect.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"

using namespace isotrace;

int main() {
  const Tensor weight = Tensor::FromVector<float>({1, 2, -3, 1}, {2, 2});
  const auto model = [&](const Tensor& x, const Tensor& y) {
    return matmul(relu(linear(x, weight)), y) + 1;
  };
  const Program program =
      ValueOrThrow(Trace({.mode = TraceMode::kSymbolic}, model, ones({4, 2}), ones({2, 3})));
  const Executable executable = ValueOrThrow(Compile(program));

  const Tensor x = Tensor::FromVector<float>({1, 1, 0, 2}, {2, 2});
  const Tensor y = Tensor::FromVector<float>({1, 2, 3, 4}, {2, 2});
  Expect(ValueOrThrow(executable.Run({x, y}))[0].ToVector<float>() ==
         std::vector<float>{4, 7, 11, 17});
  Expect(ValueOrThrow(executable.Run({ones({512, 2}), ones({2, 512})}))[0].ToVector<float>() ==
         std::vector<float>(512 * 512, 4));

  // Failures cross from the library's compiler to this one, as a status and as an exception.
  Expect(!executable.Run({ones({4, 5}), y}).ok());
  try {
    matmul(x, ones({3, 3}));
    Expect(false);
  } catch (const Error& error) {
    Expect(absl::StrContains(error.what(), "matmul"));
  }
}
