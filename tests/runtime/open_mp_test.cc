// Runs in a process that uses OpenMP itself.
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "gtest/gtest.h"
#include "isotrace/kernels/threading/parallel.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

// Not every compiler has omp.h.
extern "C" {
int omp_get_dynamic();
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_proc_bind();
void omp_set_dynamic(int dynamic);
void omp_set_num_threads(int threads);
}

namespace isotrace {
namespace {

List Layer(const List& in) { return {tanh(matmul(in[0], in[0]) / 16)}; }

TEST(OpenMpTest, ARunLeavesOpenMpsSettingsAsTheyWere) {
  const int before = omp_get_max_threads();
  omp_set_num_threads(5);
  omp_set_dynamic(1);
  const List inputs = {Random({200, 200})};
  EXPECT_TRUE(Agree(RunOrThrow(CompileList(Layer, inputs, {.threads = 3}), inputs),
                    OnReference(Layer, inputs), 1e-5));
  EXPECT_EQ(omp_get_max_threads(), 5);
  EXPECT_EQ(omp_get_dynamic(), 1);
  omp_set_num_threads(1);
  EXPECT_EQ(kernels::DefaultThreadCount(), 1);
  omp_set_num_threads(before);
  omp_set_dynamic(0);
}

TEST(OpenMpTest, ARunInsideARegionUsesOneThread) {
  const List inputs = {Random({200, 200})}, expected = OnReference(Layer, inputs);
  const Executable executable = CompileList(Layer, inputs, {.threads = 3});
#pragma omp parallel num_threads(2)
  {
    EXPECT_EQ(omp_get_num_threads(), 2);
    EXPECT_EQ(kernels::Threads(3).count(), 1);
    EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), expected, 1e-5));
  }
}

TEST(OpenMpDeathTest, BindingItsThreadsDoesNotLeaveUsOneCpu) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // The child is a new process, which reads this as it loads.
  setenv("OMP_PROC_BIND", "true", 1);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EXIT((std::cerr << omp_get_proc_bind() << " " << kernels::DefaultThreadCount(), _exit(0)),
              testing::ExitedWithCode(0), absl::StrCat("^1 ", kernels::DefaultThreadCount(), "$"));
  unsetenv("OMP_PROC_BIND");  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace
}  // namespace isotrace
