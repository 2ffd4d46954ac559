// This process as a rank of an MPI job.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "isotrace/distributed/mpi/library.h"
#include "isotrace/distributed/transport.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::distributed {
namespace {

using Kind = Collective::Kind;

// What a rank says that it is about to do. The hash covers a description that is too long to fit.
struct Intent {
  explicit Intent(std::string_view description = "") {
    // FNV-1a, which unlike absl::Hash is the same in every process.
    for (const char c : description) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
    description.copy(text.data(), text.size() - 1);
  }

  uint64_t hash = 0xcbf29ce484222325;
  std::array<char, 248> text = {};
};

absl::Duration Patience() {
  const char* const text = std::getenv("ISOTRACE_COLLECTIVE_SECONDS");
  double seconds = 600;
  if (text != nullptr && (!absl::SimpleAtod(text, &seconds) || !(seconds > 0)))
    Fail("ISOTRACE_COLLECTIVE_SECONDS must be a positive number, not '", text, "'");
  return absl::Seconds(seconds);
}

// One collective, as a few requests of MPI in turn. The first compares what the ranks intend. A
// reduction is an exchange of parts and a sum of our own, whose order is therefore fixed.
class Exchange {
 public:
  explicit Exchange(Collective collective)
      : c_(std::move(collective)), own_(c_.description), intents_(c_.ranks.size()) {}

  const Collective& collective() const { return c_; }

  // Whether it is done.
  bool Advance(Mpi& mpi, Handle group) {
    while (!request_ || mpi.Test(*request_)) {
      request_ = Next(mpi, group, step_++);
      if (!request_) return true;
    }
    return false;
  }

 private:
  std::optional<Handle> Next(Mpi& mpi, Handle group, int step) {
    if (step == 0) return mpi.AllGather(&own_, intents_.data(), sizeof own_, group);
    if (step == 1) CheckIntents();
    if (!c_.input.defined() || ByteCount(c_.input.type()) == 0) return std::nullopt;
    const size_t bytes = ByteCount(c_.input.type()), part = bytes / c_.ranks.size();
    char* const output = static_cast<char*>(c_.output.mutable_data());
    const bool reduces = c_.kind == Kind::kAllReduce || c_.kind == Kind::kReduceScatter;
    if (step == 1) {
      if (c_.kind == Kind::kAllGather) return mpi.AllGather(c_.input.data(), output, bytes, group);
      if (c_.kind == Kind::kBroadcast) return mpi.Broadcast(output, bytes, c_.root, group);
      if (reduces) parts_ = Tensor::Uninitialized(c_.input.type());
      return mpi.AllToAll(c_.input.data(), reduces ? parts_.mutable_data() : output, part, group);
    }
    if (step > 2 || !reduces) return std::nullopt;
    const size_t place = c_.kind == Kind::kAllReduce
                             ? std::ranges::find(c_.ranks, mpi.rank()) - c_.ranks.begin()
                             : 0;
    ReduceParts(c_.reduce, c_.input.dtype(), parts_.data(), std::ssize(c_.ranks), part,
                output + place * part);
    if (c_.kind == Kind::kReduceScatter) return std::nullopt;
    return mpi.AllGather(nullptr, output, part, group);
  }

  void CheckIntents() const {
    for (size_t i = 1; i < intents_.size(); ++i) {
      if (intents_[i].hash == intents_[0].hash) continue;
      // Not a failed guard, after which Jit would try again.
      FailWith(absl::StatusCode::kAborted, "the ranks disagree: rank ", c_.ranks[0], " is at ",
               intents_[0].text.data(), ", but rank ", c_.ranks[i], " is at ",
               intents_[i].text.data());
    }
  }

  Collective c_;
  Intent own_;
  std::vector<Intent> intents_;
  Tensor parts_;
  int step_ = 0;
  std::optional<Handle> request_;
};

// MPI moves data only while it is called. A thread that waits calls it without a pause. Meanwhile a
// thread of our own does so now and then, which leaves the cores to the computation.
class Job final : public Transport {
 public:
  Job() {
    std::thread([this] { Attend(); }).detach();
    on_exit([](int status, void* job) { static_cast<Job*>(job)->Leave(status); }, this);
  }

  int64_t rank() const override { return mpi_.rank(); }
  int64_t size() const override { return mpi_.size(); }

  Ticket Start(Collective collective) override {
    const std::scoped_lock lock(mutex_);
    ThrowIfError(failure_);
    queue_.emplace_back(std::move(collective));
    const Ticket ticket = done_ + queue_.size();
    if (queue_.size() == 1) since_ = absl::Now();
    Advance();
    busy_.notify_one();
    return ticket;
  }

  void Wait(Ticket ticket) override {
    for (int turn = 0;; ++turn) {
      {
        const std::scoped_lock lock(mutex_);
        Advance();
        if (done_ >= ticket) return;
        // The other ranks would go on from a collective that this one has left.
        failure_.Update(Catch(ThrowIfStopped));
        ThrowIfError(failure_);
      }
      turn < 20000 ? std::this_thread::yield() : std::this_thread::sleep_for(kPause);
    }
  }

 private:
  static constexpr std::chrono::microseconds kPause{200};

  // With the mutex. What has failed stays in the queue, since MPI may still write to its memory.
  void Advance() {
    if (!failure_.ok()) return;
    failure_ = Catch([&] {
      while (!queue_.empty() &&
             queue_.front().Advance(mpi_, GroupOf(queue_.front().collective()))) {
        queue_.pop_front();
        ++done_;
        since_ = absl::Now();
      }
      if (!queue_.empty() && absl::Now() - since_ > patience_)
        FailWith(absl::StatusCode::kUnavailable, Overdue());
    });
  }

  std::string Overdue() const {
    const Collective& c = queue_.front().collective();
    return absl::StrCat("rank ", rank(), " has waited ", absl::FormatDuration(patience_),
                        " for the other ranks of ", absl::StrJoin(c.ranks, ","), " at ",
                        c.description, "; if they need longer, set ISOTRACE_COLLECTIVE_SECONDS");
  }

  // MPI makes a communicator only by blocking, so a watchdog keeps the deadline.
  Handle GroupOf(const Collective& collective) {
    if (const auto found = groups_.find(collective.ranks); found != groups_.end())
      return found->second;
    const std::jthread watchdog([this, message = Overdue()](const std::stop_token& stop) {
      std::mutex unused;
      std::unique_lock lock(unused);
      std::condition_variable_any().wait_for(
          lock, stop, absl::ToChronoMilliseconds(std::min(patience_, absl::Hours(1e6))),
          [] { return false; });
      if (stop.stop_requested()) return;
      std::cerr << "isotrace: " << message << std::endl;
      std::_Exit(1);
    });
    return groups_[collective.ranks] = mpi_.Communicator(collective.ranks);
  }

  [[noreturn]] void Attend() {
    while (true) {
      {
        std::unique_lock lock(mutex_);
        busy_.wait(lock, [&] { return !queue_.empty() && failure_.ok(); });
        Advance();
      }
      std::this_thread::sleep_for(kPause);
    }
  }

  // The end is a collective too, so that a rank which still expects another gets an error.
  void Leave(int status) {
    if (getpid() != process_) return;
    std::fflush(nullptr);
    const absl::Status agreed = status != 0 ? absl::OkStatus() : Catch([&] {
      Collective end = {Kind::kAllGather, "the end of the program"};
      for (int64_t i = 0; i < size(); ++i) end.ranks.push_back(i);
      {
        // Another rank may rightly have more work of its own.
        const std::scoped_lock lock(mutex_);
        patience_ = absl::InfiniteDuration();
      }
      Wait(Start(std::move(end)));
    });
    const std::scoped_lock lock(mutex_);
    failure_ = absl::FailedPreconditionError("the job has ended");
    if (status == 0 && agreed.ok()) return mpi_.Finalize();
    if (!agreed.ok()) std::cerr << "isotrace: " << agreed.message() << std::endl;
    // Time for the launcher to pass on the ranks' own messages.
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    mpi_.Abort(status != 0 ? status : 1);
  }

  absl::Duration patience_ = Patience();
  const pid_t process_ = getpid();
  std::mutex mutex_;  // For MPI, and all that follows.
  Mpi mpi_;
  std::condition_variable busy_;
  std::deque<Exchange> queue_;
  Ticket done_ = 0;
  absl::Time since_;  // When the first of the queue came to be that.
  absl::Status failure_;
  std::map<std::vector<int64_t>, Handle> groups_;
};

[[maybe_unused]] const bool kRegistered = Transport::Register([] {
  static Transport* const job = IsLaunched() ? new Job() : nullptr;
  return job;
});

}  // namespace
}  // namespace isotrace::distributed
