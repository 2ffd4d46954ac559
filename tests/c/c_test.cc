#include <array>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "dlpack/dlpack.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/bindings/c/isotrace.h"
#include "isotrace/tests/formats/stateful.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kScaled = R"(graph {
  input x: f32[n, 2]
  input k: number[factor]
  y = mul(x, k)
  return (x, y)
})";

// "" for success, and otherwise the code and the message.
std::string Outcome(isotrace_error* error) {
  const std::string text = error == nullptr ? ""
                                            : std::to_string(isotrace_error_code(error)) + " " +
                                                  isotrace_error_message(error);
  isotrace_error_free(error);
  return text;
}

std::vector<float> Values(const isotrace_tensor& tensor) {
  size_t count = 1;
  for (int dim = 0; dim < tensor.rank; ++dim) count *= tensor.sizes[dim];
  return {static_cast<float*>(tensor.data), static_cast<float*>(tensor.data) + count};
}

class CTest : public testing::Test {
 protected:
  ~CTest() override {
    isotrace_model_free(model_);
    isotrace_session_free(session_);
  }

  void Open(std::string_view bytes) {
    ASSERT_EQ(Outcome(isotrace_model_load_bytes(bytes.data(), bytes.size(), nullptr, &model_)), "");
    const isotrace_compile_options options = {.size = sizeof options, .threads = 2};
    isotrace_executable* executable = nullptr;
    ASSERT_EQ(Outcome(isotrace_compile(model_, &options, &executable)), "");
    ASSERT_EQ(Outcome(isotrace_session_create(executable, &session_)), "");
    isotrace_executable_free(executable);
  }
  std::string Run(size_t inputs, size_t outputs) {
    return Outcome(isotrace_run(session_, in_.data(), inputs, out_.data(), outputs));
  }

  isotrace_model* model_ = nullptr;
  isotrace_session* session_ = nullptr;
  float x_[4] = {1, 2, 3, 4};
  int64_t sizes_[2] = {2, 2}, k_ = 3;
  std::array<isotrace_tensor, 2> in_ = {{{ISOTRACE_F32, 2, sizes_, x_, sizeof x_},
                                         {ISOTRACE_I64, 0, nullptr, &k_, sizeof k_}}},
                                 out_ = {};
};

TEST_F(CTest, DescribesAModel) {
  Open(kScaled);
  ASSERT_EQ(isotrace_model_input_count(model_), 2);
  const isotrace_value_info& x = *isotrace_model_input(model_, 0);
  EXPECT_STREQ(x.name, "x");
  EXPECT_EQ(x.dtype, ISOTRACE_F32);
  EXPECT_THAT(std::vector(x.sizes, x.sizes + x.rank), ElementsAre(-1, 2));
  EXPECT_STREQ(x.size_names[0], "n");
  EXPECT_EQ(isotrace_model_input(model_, 1)->dtype, ISOTRACE_I64);
  EXPECT_STREQ(isotrace_model_output(model_, 1)->name, "output_1");
  EXPECT_EQ(isotrace_model_output(model_, 2), nullptr);
}

TEST_F(CTest, ResultsCanBeTheNextInputs) {
  Open(kScaled);
  ASSERT_EQ(Run(2, 2), "");
  EXPECT_NE(out_[0].data, x_);
  in_[0] = out_[1];
  ASSERT_EQ(Run(2, 2), "");
  EXPECT_THAT(Values(out_[0]), ElementsAre(3, 6, 9, 12));
  EXPECT_THAT(Values(out_[1]), ElementsAre(9, 18, 27, 36));
}

TEST_F(CTest, WritesToTheCallersMemory) {
  Open(kScaled);
  for (const bool both : {false, true}) {
    float first[4] = {}, second[5] = {};
    out_ = {{{.data = first, .bytes = both ? sizeof first : 0},
             {.data = second, .bytes = sizeof second}}};
    ASSERT_EQ(Run(2, 2), "");
    EXPECT_THAT(second, ElementsAre(3, 6, 9, 12, 0));
    EXPECT_EQ(first[3], both ? 4 : 0);
    out_[1].bytes = 12;
    EXPECT_THAT(Run(2, 2), HasSubstr("16 bytes"));
  }
}

TEST_F(CTest, ExchangesDLPack) {
  Open(kScaled);
  int64_t transposed[] = {1, 2};
  const auto never = [](DLManagedTensorVersioned*) { ADD_FAILURE(); };
  DLManagedTensorVersioned x = {{1, 0},
                                nullptr,
                                never,
                                0,
                                {x_, {kDLCPU}, 2, {kDLFloat, 32, 1}, sizes_, transposed}},
                           k = {{1, 0}, nullptr, never, 0, {&k_, {kDLCPU}, 0, {kDLInt, 64, 1}}};
  DLManagedTensorVersioned *inputs[] = {&x, &k}, *outputs[2];
  for (int64_t* strides : {transposed, static_cast<int64_t*>(nullptr)}) {
    x.dl_tensor.strides = strides;
    ASSERT_EQ(Outcome(isotrace_run_dlpack(session_, inputs, 2, outputs, 2)), "");
    EXPECT_NE(outputs[0]->dl_tensor.data, x_);
    EXPECT_EQ(static_cast<float*>(outputs[1]->dl_tensor.data)[1], strides != nullptr ? 9 : 6);
    for (DLManagedTensorVersioned* output : outputs) output->deleter(output);
  }
}

TEST_F(CTest, KeepsStateThroughFailuresUntilAReset) {
  Open(isotrace::exported::ReadFile(isotrace::exported::SaveAccumulator(/*changes_input=*/true)));
  ASSERT_EQ(isotrace_model_input_count(model_), 1);
  EXPECT_STREQ(isotrace_model_output(model_, 1)->name, "x");
  in_[0].rank = 1;
  ASSERT_EQ(Run(1, 2), "");
  EXPECT_THAT(Values(out_[1]), ElementsAre(-1, -2));
  float result[2];
  out_[0] = {.data = result, .bytes = 4};
  EXPECT_THAT(Run(1, 2), HasSubstr("needs 8 bytes"));
  out_[0].bytes = 8;
  ASSERT_EQ(Run(1, 2), "");
  EXPECT_THAT(result, ElementsAre(24, 48));
  ASSERT_EQ(Outcome(isotrace_session_reset(session_)), "");
  ASSERT_EQ(Run(1, 2), "");
  EXPECT_THAT(result, ElementsAre(22, 44));
}

TEST_F(CTest, LimitsAndCancellationEndARun) {
  Open(R"(graph {
    input x: f32[2, 2]
    loop = while_loop(graph {
      input v: f32[2, 2]
      total = sum(v, [0, 1], false)
      positive = gt(total, 0)
      return (positive)
    }, graph {
      input v: f32[2, 2]
      same = abs(v)
      return (same)
    }, [x], carries=1)
    y = getitem(loop, 0)
    return (y)
  })");
  std::thread canceller([&] { EXPECT_EQ(isotrace_session_set_cancelled(session_, 1), nullptr); });
  EXPECT_THAT(Run(1, 1), testing::StartsWith("1 "));
  canceller.join();
  isotrace_session_set_cancelled(session_, 0);
  isotrace_session_set_limits(session_, 0, 0.01);
  EXPECT_THAT(Run(1, 1), testing::StartsWith("4 "));
  isotrace_session_set_limits(session_, 1, 60);
  EXPECT_THAT(Run(1, 1), testing::StartsWith("8 "));
}

TEST_F(CTest, BadArgumentsAreErrors) {
  EXPECT_THAT(Outcome(isotrace_model_load("no such file", nullptr, &model_)),
              testing::StartsWith("5 no such file"));
  EXPECT_THAT(Outcome(isotrace_model_load(nullptr, nullptr, &model_)), HasSubstr("`path` is NULL"));
  EXPECT_THAT(Outcome(isotrace_model_load_bytes("", 0, nullptr, &model_)), HasSubstr("no bytes"));
  EXPECT_THAT(Run(2, 2), HasSubstr("`session` is NULL"));
  Open(kScaled);
  EXPECT_THAT(Run(1, 2), HasSubstr("has 2 inputs"));
  in_[0].bytes = 15;
  EXPECT_THAT(Run(2, 2), HasSubstr("the input x: f32[2, 2] needs 16 bytes"));
  in_[0].dtype = 99;
  EXPECT_THAT(Run(2, 2), HasSubstr("99 is no dtype"));
}

TEST_F(CTest, OptionsOfALaterReleaseAreRefusedOnlyIfSet) {
  Open(kScaled);
  struct {
    isotrace_compile_options known;
    int64_t later;
  } options = {{sizeof options}, 0};
  isotrace_executable* executable = nullptr;
  EXPECT_EQ(Outcome(isotrace_compile(model_, &options.known, &executable)), "");
  isotrace_executable_free(executable);
  options.later = 1;
  EXPECT_THAT(Outcome(isotrace_compile(model_, &options.known, &executable)),
              HasSubstr("later release"));
  options.known.size = 0;
  EXPECT_THAT(Outcome(isotrace_compile(model_, &options.known, &executable)),
              HasSubstr("set `size`"));
}

}  // namespace
