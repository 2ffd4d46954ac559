#include "isotrace/kernels/threading/task_kernel.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

class TaskKernel final : public Kernel {
 public:
  TaskKernel(std::string name, Tasks tasks, const Threads& threads)
      : name_(std::move(name)),
        tasks_(std::move(tasks)),
        shares_(static_cast<int>(std::min<int64_t>(
            tasks_.count, threads.SharesFor(tasks_.cycles * static_cast<double>(tasks_.count))))),
        pieces_(std::min(tasks_.count, shares_ * kPiecesPerThread)) {}

  void Run(const RunContext& context) const override {
    if (shares_ == 1) return RunSome(context, {0, tasks_.count});
    const auto stop_check = [&] { context.threads.ThrowIfStopped(); };
    context.threads.BalancedFor(shares_, pieces_, [&](int64_t piece, int share) {
      const Threads one(1, stop_check);
      RunSome({context.operands, context.scratch + share * AlignUp(tasks_.scratch_bytes), one},
              PartOf(tasks_.count, 1, piece, pieces_));
    });
  }

  std::string name() const override { return name_; }
  size_t scratch_bytes() const override { return shares_ * AlignUp(tasks_.scratch_bytes); }

 private:
  void RunSome(const RunContext& context, Interval some) const {
    constexpr double kCyclesBetweenChecks = 1e6;
    double cycles = 0;
    for (int64_t task = some.begin; task < some.end; ++task) {
      tasks_.run(context, task);
      cycles += tasks_.cycles;
      if (cycles < kCyclesBetweenChecks) continue;
      context.threads.ThrowIfStopped();
      cycles = 0;
    }
  }

  std::string name_;
  Tasks tasks_;
  int shares_;
  int64_t pieces_;
};

}  // namespace

KernelPtr PrepareTasks(std::string name, Tasks tasks, const Threads& threads) {
  return std::make_unique<TaskKernel>(std::move(name), std::move(tasks), threads);
}

}  // namespace isotrace::kernels
