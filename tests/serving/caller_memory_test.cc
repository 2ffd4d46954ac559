// Borrowed inputs, and results in the caller's buffers.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>

#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/random_program.h"
#include "isotrace/tests/support/status.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

// Memory with a page on either side that faults when it is touched.
class Fenced {
 public:
  Fenced(size_t bytes, bool at_end) : bytes_(bytes), mapped_((bytes / Page() + 3) * Page()) {
    start_ =
        static_cast<char*>(mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT_EQ(mprotect(start_ + Page(), mapped_ - 2 * Page(), PROT_READ | PROT_WRITE), 0);
    data_ = at_end ? start_ + mapped_ - Page() - bytes : start_ + Page();
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(start_, mapped_); }

  OutputBuffer buffer() const { return {data_, bytes_}; }

 private:
  static size_t Page() { return getpagesize(); }

  size_t bytes_, mapped_;
  char *start_, *data_;
};

void ExpectStaysWithinItsMemory(const ListFunction& function, const List& inputs) {
  const Executable executable = CompileList(function, inputs);
  manual_seed(3);
  const List expected = RunOrThrow(executable, inputs);
  for (const bool at_end : {false, true}) {
    std::deque<Fenced> memory;
    List borrowed;
    for (const Tensor& input : inputs) {
      const OutputBuffer buffer = memory.emplace_back(ByteCount(input.type()), at_end).buffer();
      std::memcpy(buffer.data, input.data(), buffer.bytes);
      borrowed.push_back(Tensor::Borrow(input.dtype(), input.shape(), buffer.data));
    }
    std::vector<OutputBuffer> buffers;
    for (const Tensor& result : expected) {
      buffers.push_back(memory.emplace_back(ByteCount(result.type()), at_end).buffer());
    }
    manual_seed(3);
    const List results = ValueOrThrow(executable.RunIntoBuffers(borrowed, buffers));
    EXPECT_TRUE(Agree(results, expected, 0));
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(results[i].data() == buffers[i].data || buffers[i].bytes == 0 ||
                  results[i].type().is_number());
    }
    for (size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(Agree({borrowed[i]}, {inputs[i]}, 0));
  }
}

TEST(CallerMemory, NoKernelTouchesAByteOutsideIt) {
  for (const int64_t n : {1, 7, 33, 70}) {
    SCOPED_TRACE(n);
    const Tensor weight = Random({n + 2, n}), filter = Random({35, 3, 3, 3}),
                 each = Random({n, 1, 3, 3});
    ExpectStaysWithinItsMemory(
        [&](const List& in) -> List {
          const Tensor& x = in[0];
          return {linear(x, weight),
                  matmul(x, transpose(x, 0, 1)),
                  softmax(x, -1),
                  x > 0,
                  sum(x, 0),
                  transpose(x, 0, 1),
                  index_select(x, 0, in[1]),
                  in[1] * 2,
                  cat({x, x}, 1),
                  scaled_dot_product_attention(in[2], in[2], in[2]),
                  conv2d(in[3], filter, {}, 1, 1),
                  conv2d(in[2], each, {}, 1, 1, 1, n),
                  max_pool2d(in[2], 2),
                  where(in[4], x, 0)};
        },
        {Random({n + 4, n}), arange(3), Random({1, n, 5, n + 1}), Random({1, 3, 5, n}),
         Random({n}) > 0});
  }
  for (uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    ExpectStaysWithinItsMemory(
        [&](const List& in) { return RandomProgram{.seed = seed}(in[0], in[1]); },
        {Random({5, 7 + seed}), Random({5, 7 + seed})});
  }
}

TEST(CallerMemory, KernelsWriteStraightIntoTheBuffers) {
  std::vector<float> x(100'000, 1), y(100'001, 7);
  const List inputs = {Tensor::Borrow(x.data(), {100'000})};
  EXPECT_EQ(inputs[0].data(), x.data());
  const Executable executable =
      CompileList([](const List& in) -> List { return {in[0] + 1}; }, inputs);
  const OutputBuffer buffer = {y.data(), y.size() * sizeof(float)};
  // The budget has no room for a copy.
  EXPECT_TRUE(executable.RunIntoBuffers(inputs, {buffer}, {.memory_bytes = buffer.bytes - 8}).ok());
  EXPECT_EQ(y[99'999], 2);
  EXPECT_EQ(y[100'000], 7);
}

TEST(CallerMemory, IsNeverDonatedOrKeptByAResult) {
  std::vector<float> x(40, 1);
  const Executable executable = CompileList(
      [](const List& in) -> List { return {in[0], reshape(in[0], {4, 10}), in[0] + 1}; },
      {Random({40})});
  const List results = RunOrThrow(executable, {Tensor::Borrow(x.data(), {40})});
  EXPECT_EQ(x, std::vector<float>(40, 1));
  x.assign(40, 5);
  EXPECT_TRUE(Agree(results, {ones({40}), ones({4, 10}), ones({40}) + 1}, 0));
}

TEST(CallerMemory, BadBuffersAreRefused) {
  std::vector<float> memory(12, 1);
  const List inputs = {Tensor::Borrow(memory.data(), {4})};
  const Executable executable =
      CompileList([](const List& in) -> List { return {-in[0], in[0]}; }, inputs);
  const auto run = [&](const OutputBuffer& first, const OutputBuffer& second) {
    return executable.RunIntoBuffers(inputs, {first, second});
  };
  const OutputBuffer a = {&memory[4], 16}, b = {&memory[8], 16};
  EXPECT_ERROR(executable.RunIntoBuffers(inputs, {a}), "2 results, but 1 buffers");
  EXPECT_ERROR(run({&memory[3], 16}, b), "overlaps");
  EXPECT_ERROR(run({&memory[5], 16}, b), "overlaps");
  EXPECT_ERROR(run({a.data, 15}, b),
               "result 0 is f32[4] and needs 16 bytes, but its buffer has 15");
  EXPECT_ERROR(run(a, {b.data, 15}), "result 1 is f32[4]");
  EXPECT_ERROR(run({nullptr, 16}, b), "null");
  EXPECT_ERROR(executable.RunIntoBuffers({Tensor::Fake(DType::kFloat32, {4})}, {a, b}), "fake");
  EXPECT_FAILS(Tensor::Borrow(DType::kFloat32, {1}, reinterpret_cast<char*>(memory.data()) + 1),
               "aligned");
  ASSERT_TRUE(run(a, b).ok());
  EXPECT_EQ(memory, (std::vector<float>{1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1}));
}

}  // namespace
}  // namespace isotrace
