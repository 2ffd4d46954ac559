// Many calls of new sizes on many threads, some of them invalid, as in a server.
#include <unistd.h>

#include <atomic>
#include <iostream>
#include <random>
#include <thread>

#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/serving/memory_use.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

constexpr int kThreads = 8;
constexpr int64_t kWidth = 32, kMostRows = 96, kTokens = 50;
constexpr int64_t kMiB = 1 << 20;

// No row of a result depends on a later row of the inputs, so one reference run covers all sizes.
ListFunction Model() {
  return [table = Random({kTokens, kWidth}),
          weight = Random({kWidth, kWidth}) / 8](const List& in) -> List {
    Check(in[0].size(0) <= kMostRows);
    const Tensor x = in[0] + embedding(table, in[1]), heads = unsqueeze(gelu(linear(x, weight)), 0);
    const Tensor mixed = scaled_dot_product_attention(heads, heads, heads, {}, /*is_causal=*/true);
    const Tensor scores = tril(matmul(x, transpose(x, 0, 1)));
    return {layer_norm(squeeze(mixed, 0) + x, {kWidth}), mean(x, 1) + sum(scores, 1) / 64};
  };
}

List FirstRows(const List& tensors, int64_t rows) {
  List parts;
  for (const Tensor& tensor : tensors) {
    Shape shape = tensor.shape();
    shape[0] = rows;
    parts.push_back(Tensor::Borrow(tensor.dtype(), shape, tensor.data()));
  }
  return parts;
}

Executable CompileForAnyRows(const ListFunction& model) {
  const TraceOptions options = {
      .mode = TraceMode::kSymbolic,
      .names = {"x"},
      .dims = {{"x_0", {Dim::Named("rows"), Dim::Static()}}, {"x_1", {Dim::Named("rows")}}}};
  return ValueOrThrow(Compile(TraceList(model, {Random({4, kWidth}), arange(4)}, options)));
}

// Each has inputs of its own, so that a mix-up between threads shows.
class Client {
 public:
  Client(const ListFunction& model, uint32_t seed)
      : random_(seed),
        inputs_{Random({kMostRows + 1, kWidth}),
                remainder(arange(kMostRows + 1) * (seed + 3), kTokens)},
        expected_(OnReference(model, FirstRows(inputs_, kMostRows))) {}

  // Returns whether the call was a valid one.
  bool Call(const Executable& executable, const Jitted<ListFunction>& jitted) {
    const int64_t rows = 1 + static_cast<int64_t>(random_() % kMostRows);
    List inputs = FirstRows(inputs_, rows);
    RunLimits limits;
    const absl::StatusCode code =
        random_() % 10 == 0 ? Spoil(inputs, limits) : absl::StatusCode::kOk;
    const bool through_jit = random_() % 4 == 0;
    const absl::StatusOr<List> results = !through_jit ? executable.Run(inputs, limits) : Catch([&] {
      const LimitScope scope(limits);
      return jitted(inputs);
    });
    if (code == absl::StatusCode::kOk) {
      EXPECT_TRUE(results.ok() && Agree(*results, FirstRows(expected_, rows), 1e-4))
          << results.status();
    } else if (through_jit) {
      // It traces again, and the error is then the function's own.
      EXPECT_FALSE(results.ok() || absl::IsUnknown(results.status())) << results.status();
    } else {
      EXPECT_EQ(results.status().code(), code) << results.status();
    }
    return code == absl::StatusCode::kOk;
  }

 private:
  absl::StatusCode Spoil(List& inputs, RunLimits& limits) {
    switch (random_() % 6) {
      case 0:
        inputs[1] = inputs[0];
        return absl::StatusCode::kInvalidArgument;
      case 1:
        inputs[0] = slice(inputs[0], 1, 1);
        return absl::StatusCode::kInvalidArgument;
      case 2:
        inputs[1] = inputs[1] + kTokens;  // This one fails in the middle of the run.
        return absl::StatusCode::kInvalidArgument;
      case 3:
        inputs = inputs_;
        return absl::StatusCode::kFailedPrecondition;
      case 4:
        limits.deadline = absl::InfinitePast();
        return absl::StatusCode::kDeadlineExceeded;
      default:
        limits.memory_bytes = 64;
        return absl::StatusCode::kResourceExhausted;
    }
  }

  std::mt19937 random_;
  List inputs_, expected_;
};

TEST(Soak, GivesRightResultsOrCleanErrorsInLevelMemory) {
  constexpr int kRounds = 10, kWarmRounds = 2, kCalls = kSanitized ? 2'000 : 100'000;
  const ListFunction model = Model();
  const Executable executable = CompileForAnyRows(model);
  const Jitted<ListFunction> jitted = Jit(model);
  std::vector<Client> clients;
  for (uint32_t seed = 0; seed < kThreads; ++seed) clients.emplace_back(model, seed);

  std::atomic<int> valid = 0;
  MemoryUse warm{}, last{};
  for (int round = 1; round <= kRounds && !HasFailure(); ++round) {
    std::vector<std::jthread> threads;
    for (Client& client : clients) {
      threads.emplace_back([&, client = &client] {
        for (int call = 0; call < kCalls / kRounds / kThreads; ++call) {
          valid += client->Call(executable, jitted);
        }
      });
    }
    threads.clear();
    last = MemoryUse::Now();
    if (round == kWarmRounds) warm = last;
    std::cout << kCalls / kRounds * round << " calls: " << last.resident / 1024 << " KiB resident, "
              << last.allocated / 1024 << " KiB allocated\n";
  }
  EXPECT_NEAR(valid, 0.9 * kCalls, 0.03 * kCalls);
  EXPECT_EQ(executable.statistics().cached_plans, CompileOptions().cached_plans);
  EXPECT_LE(jitted.statistics().cached, JitOptions().capacity);
  if (kSanitized) return;
  // A leak of 16 bytes a call would be more.
  EXPECT_LT(last.allocated - warm.allocated, kMiB);
  EXPECT_LT(last.resident - warm.resident, 4 * kMiB);
}

// Products of two inputs go to oneDNN, which has a cache of its own.
TEST(Soak, MemoryLevelsOffWhenEveryRequestHasANewShape) {
  if (kSanitized) GTEST_SKIP() << "the allocator is the sanitizer's";
  const ListFunction product = [](const List& in) -> List {
    return {softmax(matmul(in[0], in[1]), -1)};
  };
  const Tensor values = Random({160 * 160});
  const auto request = [&](int64_t i) -> List {
    const auto* first = static_cast<const float*>(values.data());
    return {Tensor::Borrow(first, {160 - i % 64, 96}), Tensor::Borrow(first, {96, 160 - i / 64})};
  };
  const Executable executable =
      ValueOrThrow(Compile(TraceList(product, request(0), {.mode = TraceMode::kSymbolic})));
  constexpr int64_t kWarm = 1280, kRequests = 2 * kWarm;
  int64_t warm = 0;
  for (int64_t i = 0; i < kRequests; ++i) {
    if (i == kWarm) warm = MemoryUse::Now().allocated;
    ASSERT_TRUE(Agree(RunOrThrow(executable, request(i)), product(request(i)), 1e-5)) << i;
  }
  EXPECT_LT(MemoryUse::Now().allocated - warm, warm / 10);
}

TEST(SoakDeathTest, AChildOfForkGoesOnServing) {
  const ListFunction model = Model();
  const Executable executable = CompileForAnyRows(model);
  const Jitted<ListFunction> jitted = Jit(model);
  Client client(model, 0);
  const auto serve = [&] {
    for (int call = 0; call < 40; ++call) client.Call(executable, jitted);
    return testing::Test::HasFailure() ? 1 : 7;
  };
  std::jthread{serve}.join();
  serve();
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT((alarm(120), _exit(serve())), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace isotrace
