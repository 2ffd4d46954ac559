// Decodes greedily with a language model that transformers has exported with a static cache.
#include <cstdint>
#include <iostream>
#include <vector>

#include "absl/strings/numbers.h"
#include "isotrace/examples/arguments.h"
#include "isotrace/examples/timing.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/runtime/runner.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::examples {
namespace {

void Decode(const char* path, const std::vector<int64_t>& prompt, int count) {
  ModelState state;
  const Program program = ValueOrThrow(LoadPt2(UserPath(path), &state));
  Runner model = ValueOrThrow(Runner::Create(ValueOrThrow(Compile(program)), state.buffers));

  int64_t position = 0, next = 0;
  const auto feed = [&](int64_t token) {
    const Tensor logits = ValueOrThrow(model.Invoke(full({1, 1}, token), full({1}, position++)));
    next = argmax(logits).item<int64_t>();
  };
  for (const int64_t token : prompt) feed(token);

  const Stopwatch stopwatch;
  std::cout << next;
  for (int i = 1; i < count; ++i) {
    feed(next);
    std::cout << " " << next << std::flush;
  }
  std::cout << "\n";
  if (count > 1) std::cerr << stopwatch.Milliseconds() / (count - 1) << " ms a token\n";
}

}  // namespace
}  // namespace isotrace::examples

int main(int argc, char** argv) {
  using namespace isotrace::examples;
  int count = 64;
  if (argc < 3 || argc > 4 || (argc == 4 && (!absl::SimpleAtoi(argv[3], &count) || count < 1))) {
    std::cerr << "Usage: decode MODEL.pt2 TOKEN_IDS [COUNT]\n";
    return 2;
  }
  const absl::Status status =
      isotrace::Catch([&] { Decode(argv[1], ParseTokenIds(argv[2]), count); });
  if (!status.ok()) std::cerr << "decode: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
