// What a command writes to standard error as it works: notes, and a line of progress.
#ifndef ISOTRACE_CLI_PROGRESS_H_
#define ISOTRACE_CLI_PROGRESS_H_

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <iosfwd>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

namespace isotrace::cli {

struct Terminal {
  // None unless standard error is a terminal that can rewrite a line.
  static std::optional<Terminal> OfStandardError();

  // The width at present, or 0 while nothing should be drawn.
  std::function<size_t()> columns;
  // Work that is quicker shows nothing.
  std::chrono::milliseconds delay{500};
};

// With no terminal it prints only the notes. The line is erased when it is destroyed.
class Progress {
 public:
  Progress(std::ostream& errors, std::optional<Terminal> terminal);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Stop(); }

  void Stage(std::string_view stage, const std::string& path);
  // The share of the stage that is done.
  void Advance(double fraction);
  void Note(std::string_view text);
  // Erases the line for good, and ends the thread that keeps it current.
  void Stop();

 private:
  using Clock = std::chrono::steady_clock;

  void Tick();
  // These two need the mutex.
  void Draw();
  void Show(const std::string& line);

  std::ostream& errors_;
  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable stopped_;
  std::optional<Terminal> terminal_;  // None once it has stopped.
  std::string stage_, file_, percent_, shown_;
  std::thread ticker_;
};

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_PROGRESS_H_
