// Makes each allocation fail in turn. Work on graphs and new plans is left out, because Abseil's
// hash tables do not survive that: see docs/serving.md.
#include <cstdlib>
#include <new>
#include <utility>

#include "isotrace/formats/safetensors.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace {
// The allocation that brings this to 0 fails.
thread_local int64_t allocations_left = -1;
}  // namespace

void* operator new(size_t bytes) {
  void* memory = --allocations_left == 0 ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace isotrace {
namespace {

// Returns how many of the failures ended in an error. The code may also get by without the memory.
int FailEachAllocation(const std::function<absl::StatusOr<List>()>& request, const List& expected) {
  int errors = 0;
  for (int64_t failing = 1;; ++failing) {
    allocations_left = failing;
    const absl::StatusOr<List> results = request();
    const bool failed = std::exchange(allocations_left, -1) <= 0;
    if (results.ok()) {
      EXPECT_TRUE(Agree(*results, expected, 1e-5)) << failing;
    } else {
      EXPECT_TRUE(failed && absl::IsResourceExhausted(results.status()))
          << failing << ": " << results.status();
      ++errors;
    }
    if (!failed) return errors;
  }
}

TEST(Allocation, ThatFailsInAWarmRunIsAStatusAndTheNextRunWorks) {
  const Tensor weight = Random({32, 32}) / 8;
  const ListFunction model = [&](const List& in) -> List {
    const Tensor y = softmax(relu(linear(in[0], weight)), -1);
    return {Cond(sum(y) > 0, [&] { return y * 2; }, [&] { return -y; })};
  };
  const List inputs = {Random({5, 32})};
  const Executable executable = CompileList(model, inputs, {.threads = 1});
  ASSERT_TRUE(executable.Run(inputs).ok());
  EXPECT_GT(FailEachAllocation([&] { return executable.Run(inputs); }, OnReference(model, inputs)),
            5);
}

TEST(Allocation, ThatFailsInSavingOrLoadingTensorsIsAStatus) {
  const Safetensors content = {{{"a", Random({2, 3})}, {"b", arange(4)}}, {{"key", "value"}}};
  const std::string path = testing::TempDir() + "tensors";
  const auto save_and_load = [&]() -> absl::StatusOr<List> {
    if (absl::Status saved = SaveSafetensors(path, content); !saved.ok()) return saved;
    const absl::StatusOr<Safetensors> file = LoadSafetensors(path);
    if (!file.ok()) return file.status();
    return Catch([&] { return List{file->tensors.at("a")}; });
  };
  EXPECT_GT(FailEachAllocation(save_and_load, {content.tensors.at("a")}), 20);
}

}  // namespace
}  // namespace isotrace
