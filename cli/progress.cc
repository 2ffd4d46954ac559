#include "isotrace/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <ostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "isotrace/cli/escape.h"

namespace isotrace::cli {
namespace {

size_t ColumnsOfStandardError() {
  // A job in the background would write over the shell's prompt.
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  if (foreground > 0 && foreground != getpgrp()) return 0;
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::optional<Terminal> Terminal::OfStandardError() {
  const char* const kind = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  if (isatty(STDERR_FILENO) == 0 || (kind != nullptr && std::string_view(kind) == "dumb")) {
    return std::nullopt;
  }
  return Terminal{ColumnsOfStandardError};
}

Progress::Progress(std::ostream& errors, std::optional<Terminal> terminal)
    : errors_(errors), terminal_(std::move(terminal)) {
  if (terminal_) ticker_ = std::thread(&Progress::Tick, this);
}

void Progress::Stage(std::string_view stage, const std::string& path) {
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
  file_ = std::filesystem::path(path).filename().string();
  percent_.clear();
  Draw();
}

void Progress::Advance(double fraction) {
  const std::scoped_lock lock(mutex_);
  percent_ = absl::StrCat("  ", static_cast<int>(100 * fraction), "%");
  Draw();
}

void Progress::Note(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  Show("");
  errors_ << "isotrace: " << Lines(text) << "\n";
}

void Progress::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    Show("");
    terminal_.reset();
  }
  stopped_.notify_one();
  if (ticker_.joinable()) ticker_.join();
}

void Progress::Tick() {
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, std::chrono::milliseconds(100), [&] { return !terminal_; })) {
    Draw();
  }
}

void Progress::Draw() {
  const Clock::duration elapsed = Clock::now() - start_;
  if (!terminal_ || stage_.empty() || elapsed < terminal_->delay) return;
  // A line that wraps cannot be rewritten, and some terminals wrap at the last column.
  const size_t width = std::max<size_t>(terminal_->columns(), 1) - 1;
  const std::string before = stage_ + ": ";
  const std::string after =
      absl::StrCat(percent_, "  ", std::chrono::round<std::chrono::seconds>(elapsed).count(), " s");
  const size_t room = width - std::min(width, before.size() + after.size());
  Show(room > 0 ? absl::StrCat(before, Shortened(file_, room), after) : stage_.substr(0, width));
}

void Progress::Show(const std::string& line) {
  if (line == shown_) return;
  shown_ = line;
  errors_ << absl::StrCat("\r", line, "\x1b[K") << std::flush;
}

}  // namespace isotrace::cli
