// Whole runs, with our kernels and oneDNN's, when threads are stalled or cannot be had.
#include <unistd.h>

#include <iostream>

#include "gmock/gmock.h"
#include "isotrace/tests/kernels/fast/workers.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using testing::HasSubstr;

// Who takes large products and convolutions whose weights are not constant.
constexpr const char* kLarge = kHasOneDnn ? "onednn" : "simd";

List OnOneDnn(const List& in) { return {conv2d(in[0], in[1])}; }
List OnOurs(const List& in) { return {tanh(in[0]) * sum(in[1])}; }
List Inputs() { return {Random({4, 16, 32, 32}), Random({16, 16, 3, 3}) / 8}; }

TEST(ThreadsTest, ARunGivesTheSameBitsWhenItsWorkersAreStalled) {
  const List inputs = Inputs();
  for (const auto& [function, kernel] : {std::pair{&OnOneDnn, kLarge}, {&OnOurs, "simd"}}) {
    const Executable executable = CompileList(function, inputs, {.threads = 3});
    EXPECT_THAT(KernelsOf(executable, inputs), HasSubstr(kernel));
    const List shared = RunOrThrow(executable, inputs);
    EXPECT_TRUE(Agree(shared, OnReference(function, inputs), 1e-5));
    const kernels::FrozenWorkers frozen(2);
    EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), shared, 0));
  }
}

// oneDNN's kernel alone, with no copy of ours before it to want a thread first.
List Product(const List& in) { return {matmul(in[0], in[0])}; }

TEST(ThreadsDeathTest, AThreadThatCannotStartIsAStatusAndTheAdviceWorks) {
  const auto report = [](const ListFunction& function, const List& inputs) {
    const Executable two = CompileList(function, inputs, {.threads = 2});
    {
      const kernels::NoNewThreads none;
      std::cerr << two.Run(inputs).status() << "; ";
      std::cerr << CompileList(function, inputs, {.threads = 1}).Run(inputs).status() << "; ";
    }
    std::cerr << two.Run(inputs).status() << "; " << KernelsOf(two, inputs);
    _exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      report(Product, {Random({200, 200})}), testing::ExitedWithCode(0),
      absl::StrCat("RESOURCE_EXHAUSTED: .*could not start a thread.*; OK; OK; ", kLarge, "[^ ]*$"));
  EXPECT_EXIT(report(OnOurs, {Random({300, 300}), Random({2})}), testing::ExitedWithCode(0),
              "RESOURCE_EXHAUSTED: .*could not start a thread.*; OK; OK; simd");
}

}  // namespace
}  // namespace isotrace
