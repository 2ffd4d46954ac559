#include "isotrace/kernels/threading/parallel.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/ir/error.h"
#include "isotrace/kernels/threading/cpus.h"
#include "isotrace/tests/kernels/fast/workers.h"

namespace isotrace::kernels {
namespace {

TEST(ParallelTest, VisitsEachIndexOnceWhateverTheTeam) {
  for (const int threads : {1, 2, 3}) {
    const Threads team(threads);
    for (const int shares : {1, 2, 5}) {
      std::vector<int> visits(13);
      team.ParallelFor(shares, 13, [&](int64_t begin, int64_t end, int /*share*/) {
        for (int64_t i = begin; i < end; ++i) ++visits[i];
      });
      EXPECT_THAT(visits, testing::Each(1));
    }
  }
}

TEST(ParallelTest, RethrowsTheExceptionOfTheLowestShare) {
  const Threads team(3);
  const auto fail = [](int64_t /*begin*/, int64_t /*end*/, int share) {
    if (share > 0) throw std::runtime_error(std::to_string(share));
  };
  EXPECT_THAT([&] { team.ParallelFor(3, 3, fail); },
              testing::ThrowsMessage<std::runtime_error>(testing::StrEq("1")));
}

TEST(ParallelTest, SharesGrowWithTheWorkUpToTheCount) {
  EXPECT_EQ(Threads(4).SharesFor(100), 1);
  EXPECT_EQ(Threads(4).SharesFor(1e12), 4);
}

TEST(ParallelTest, AStopIsSeenBetweenTasksInEveryShare) {
  std::atomic<int> tasks = 0;
  const auto check = [&] {
    if (tasks > 0) Fail("stopped");
  };
  const Threads team(3, check);
  EXPECT_FALSE(Catch([&] { team.BalancedFor(3, 100, [&](int64_t, int) { ++tasks; }); }).ok());
  EXPECT_LE(tasks, 3);
}

TEST(ParallelTest, ALoopDoesNotWaitForAWorkerThatHasNotStarted) {
  const Threads team(3);
  const FrozenWorkers frozen(2);
  for (const int shares : {2, 3, 7}) {
    std::vector<std::thread::id> threads(shares);
    team.ParallelFor(shares, shares, [&](int64_t, int64_t, int share) {
      threads[share] = std::this_thread::get_id();
    });
    EXPECT_THAT(threads, testing::Each(std::this_thread::get_id()));
  }
}

TEST(ParallelTest, AnIdleWorkerGoesToSleepAndWakesForWork) {
  std::string status;
  OnEachWorker(1, [&] { status = std::filesystem::canonical("/proc/thread-self/stat"); });
  // One that spins is always runnable, and this would never end.
  for (std::string id, name, state; state != "S"; std::ifstream(status) >> id >> name >> state)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::string woken;
  OnEachWorker(1, [&] { woken = std::filesystem::canonical("/proc/thread-self/stat"); });
  EXPECT_EQ(woken, status);
}

TEST(ParallelTest, ManyCallersShareTheWorkers) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([caller] {
      const Threads team(2 + caller % 3);
      for (int loop = 1; loop <= 3000; ++loop) {
        std::vector<int> visits(loop % 9);
        team.BalancedFor(2 + loop % 4, std::ssize(visits),
                         [&](int64_t task, int) { ++visits[task]; });
        ASSERT_THAT(visits, testing::Each(1));
        if (loop % 100 == caller) std::this_thread::sleep_for(std::chrono::microseconds(loop));
      }
    });
  }
}

TEST(ParallelDeathTest, AChildOfForkStartsWorkersOfItsOwn) {
  const auto count = [] {
    std::atomic<int> workers = 0;
    OnEachWorker(2, [&] { ++workers; });
    return workers.load();
  };
  EXPECT_EQ(count(), 2);
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT((alarm(60), _exit(count())), testing::ExitedWithCode(2), "");
  EXPECT_EQ(count(), 2);
}

TEST(ParallelDeathTest, AThreadThatCannotStartIsAnErrorAfterTheLoopHasRun) {
  const auto shares_run = [] {
    const Threads team(2);
    const NoNewThreads none;
    int shares = 0;
    std::cerr << Catch([&] { team.ParallelFor(5, 5, [&](int64_t, int64_t, int) { ++shares; }); });
    return shares;
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(shares_run()), testing::ExitedWithCode(5),
              "RESOURCE_EXHAUSTED: could not start a thread");
}

int CpusOfThisThread() {
  cpu_set_t mask;
  return sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : 0;
}

void PinThisThread() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
}

TEST(ParallelDeathTest, APinnedThreadThatComesFirstBindsOnlyItself) {
  const auto report = [] {
    const auto counts = [] {
      std::cerr << DefaultThreadCount() << " ";
      OnEachWorker(1, [] { std::cerr << CpusOfThisThread() << " "; });
    };
    std::thread([&] { PinThisThread(), counts(); }).join();
    counts();
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((report(), _exit(0)), testing::ExitedWithCode(0),
              absl::StrCat("^1 1 ", DefaultThreadCount(), " ", CpusOfThisThread(), " $"));
}

TEST(ParallelTest, TheDefaultFollowsAChangeOfAffinity) {
  std::thread([] {
    EXPECT_GE(DefaultThreadCount(), 1);
    PinThisThread();
    // It shows within a tick of the clock, or else this never ends.
    while (DefaultThreadCount() != 1) std::this_thread::yield();
  }).join();
}

TEST(ParallelDeathTest, TheDefaultFollowsOpenMpsVariables) {
  const int cpus = AvailableCpus().count;
  const auto count_with = [](const char* variable, const char* value) {
    unsetenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe): the child has one thread.
    setenv(variable, value, 1);   // NOLINT(concurrency-mt-unsafe)
    std::cerr << DefaultThreadCount();
    _exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const char* value : {"1", " 1 ", "1,4"})
    EXPECT_EXIT(count_with("OMP_NUM_THREADS", value), testing::ExitedWithCode(0), "^1$");
  EXPECT_EXIT(count_with("OMP_THREAD_LIMIT", "1"), testing::ExitedWithCode(0), "^1$");
  for (const char* value : {"", "0", "-1", "many", "100000"}) {
    EXPECT_EXIT(count_with("OMP_NUM_THREADS", value), testing::ExitedWithCode(0),
                absl::StrCat("^", cpus, "$"));
  }
}

class CgroupTest : public testing::Test {
 protected:
  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }
  std::optional<int> Quota() const { return CgroupCpuQuota(root_ / "membership", root_ / "mount"); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  std::filesystem::path root_ = std::filesystem::path(testing::TempDir()) / "cgroup";
};

TEST_F(CgroupTest, Version2TakesTheTightestAncestor) {
  EXPECT_EQ(Quota(), std::nullopt);
  Write("membership", "0::/pod/app\n");
  Write("mount/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(Quota(), std::nullopt);
  Write("mount/cpu.max", "800000 100000\n");
  Write("mount/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(Quota(), 3);
}

TEST_F(CgroupTest, Version1ReadsTheCpuController) {
  Write("membership", "3:cpuset:/\n2:cpu,cpuacct:/app\n");
  Write("mount/cpu,cpuacct/app/cpu.cfs_period_us", "100000\n");
  Write("mount/cpu,cpuacct/app/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(Quota(), std::nullopt);
  Write("mount/cpu,cpuacct/app/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(Quota(), 1);
}

TEST(ParallelTest, AShareThatIsHeldUpLosesItsTasksToTheOthers) {
  const Threads team(2);
  std::vector<std::atomic<int>> runs(20);
  std::atomic<int> done = 0;
  team.BalancedFor(2, 20, [&](int64_t task, int /*share*/) {
    while (task == 0 && done < 19) std::this_thread::yield();
    ++runs[task];
    ++done;
  });
  for (const std::atomic<int>& count : runs) EXPECT_EQ(count, 1);
}

TEST(ParallelTest, LoopsThatRunAtOnceShareTheCpus) {
  const int cpus = DefaultThreadCount();
  const Threads team(2);
  std::vector<std::thread::id> threads(2 * cpus);
  const auto second_loop = [&] {
    const Threads wide(2 * cpus);
    wide.ParallelFor(2 * cpus, 2 * cpus, [&](int64_t, int64_t, int share) {
      threads[share] = std::this_thread::get_id();
    });
  };
  team.ParallelFor(2, 2, [&](int64_t, int64_t, int share) {
    if (share == 0) std::thread(second_loop).join();
  });
  const std::set<std::thread::id> distinct(threads.begin(), threads.end());
  EXPECT_FALSE(distinct.contains({}));
  EXPECT_LE(std::ssize(distinct), cpus);
}

TEST(ParallelTest, TheLimitInsideAParallelRegionIsOneThread) {
  const Threads team(2);
  EXPECT_EQ(team.count(), 2);
  team.ParallelFor(2, 2, [](int64_t, int64_t, int) {
    EXPECT_EQ(DefaultThreadCount(), 1);
    EXPECT_EQ(Threads(4).count(), 1);
  });
}

TEST(ParallelTest, PartsOfAHugeRangeDoNotOverflow) {
  const int64_t size = int64_t{1} << 38, parts = int64_t{1} << 30;
  const Interval last = PartOf(size, 1, parts - 1, parts);
  EXPECT_EQ(last.begin, size - 256);
  EXPECT_EQ(last.end, size);
}

}  // namespace
}  // namespace isotrace::kernels
