// Saves that are killed or run out of room. The linker sends our system calls through this file.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fcntl.h>
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <string>

#include "gtest/gtest.h"
#include "isotrace/tests/formats/saved_programs.h"

namespace {

struct Faults {
  int calls = 0;
  // The number of the call that is not made, and its error. With no error, the process is killed.
  int failing_call = -1;
  int error = 0;
  size_t most_in_a_write = SIZE_MAX;
  size_t room = SIZE_MAX;
  bool has_proc = true;
};
Faults faults;

bool Fails() {
  if (faults.calls++ != faults.failing_call) return false;
  if (faults.error == 0) std::raise(SIGKILL);
  errno = faults.error;
  return true;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {

decltype(write) __real_write;
decltype(fsync) __real_fsync;
decltype(linkat) __real_linkat;
decltype(access) __real_access;
int __real_rename(const char* from, const char* to);

ssize_t __wrap_write(int file, const void* data, size_t size) {
  if (Fails()) return -1;
  if (faults.room == 0) {
    errno = ENOSPC;
    return -1;
  }
  size = std::min({size, faults.most_in_a_write, faults.room});
  faults.room -= size;
  return __real_write(file, data, size);
}
int __wrap_fsync(int file) { return Fails() ? -1 : __real_fsync(file); }
int __wrap_linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  return Fails() ? -1 : __real_linkat(from_folder, from, to_folder, to, flags);
}
int __wrap_rename(const char* from, const char* to) {
  return Fails() ? -1 : __real_rename(from, to);
}
int __wrap_access(const char* path, int mode) {
  return faults.has_proc ? __real_access(path, mode) : -1;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace isotrace {
namespace {

namespace fs = std::filesystem;

// The parameter is whether there is a /proc, without which a draft needs a name from the start.
class InterruptedSave : public testing::TestWithParam<bool> {
 protected:
  void Reset() const {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
    exported::WriteFile("folder/model", old_);
  }
  absl::Status SaveWith(Faults wanted) {
    wanted.has_proc = GetParam();
    faults = wanted;
    const absl::Status status = Save(path_, program_);
    calls_ = faults.calls;
    faults = {};
    return status;
  }
  int CallsInASave() {
    Reset();
    ThrowIfError(SaveWith({.most_in_a_write = 50}));
    EXPECT_EQ(OnDisk(), new_);
    EXPECT_GT(calls_, 12);
    return calls_;
  }
  std::string OnDisk() const { return exported::ReadFile(path_); }
  ptrdiff_t FileCount() const { return std::distance(fs::directory_iterator(folder_), {}); }

  const Program program_ = Scaling(Sample({50}));
  const std::string old_ = SavedBytes(Scaling(Floats({1}))), new_ = SavedBytes(program_);
  const fs::path folder_ = exported::TempPath("folder");
  const std::string path_ = folder_ / "model";
  int calls_ = 0;
};
INSTANTIATE_TEST_SUITE_P(, InterruptedSave, testing::Bool());

// The last call syncs the folder, and only it comes after the rename.
TEST_P(InterruptedSave, AKillAtAnyCallLeavesAWholeFile) {
  const int calls = CallsInASave();
  const int probe = open(folder_.c_str(), O_TMPFILE | O_WRONLY, 0600);
  const bool unnamed = probe >= 0 && close(probe) == 0 && GetParam();
  for (int call = 0; call < calls; ++call) {
    Reset();
    const pid_t child = fork();
    if (child == 0) _exit(SaveWith({.failing_call = call, .most_in_a_write = 50}).raw_code());
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_TRUE(testing::KilledBySignal(SIGKILL)(status)) << call;
    EXPECT_EQ(OnDisk(), call + 1 < calls ? old_ : new_) << call;
    const bool has_name = unnamed ? call + 2 == calls : call + 1 < calls;
    EXPECT_EQ(FileCount(), has_name ? 2 : 1) << call;
    // Whatever is left behind is in nobody's way.
    ThrowIfError(SaveWith({}));
    EXPECT_EQ(OnDisk(), new_);
  }
}

TEST_P(InterruptedSave, AnErrorAtAnyCallLeavesAWholeFileAndNothingElse) {
  const int calls = CallsInASave();
  for (int call = 0; call < calls; ++call) {
    Reset();
    const absl::Status status =
        SaveWith({.failing_call = call, .error = EIO, .most_in_a_write = 50});
    EXPECT_TRUE(IsError(status, {path_, call + 1 < calls ? "cannot " : "is in place"})) << call;
    EXPECT_EQ(OnDisk(), call + 1 < calls ? old_ : new_) << call;
    EXPECT_EQ(FileCount(), 1) << call;
  }
}

TEST_P(InterruptedSave, AFullDiskLeavesTheOldFile) {
  Reset();
  for (size_t room = 0; room < new_.size(); room += 3) {
    EXPECT_TRUE(absl::IsResourceExhausted(SaveWith({.room = room}))) << room;
    EXPECT_EQ(OnDisk(), old_) << room;
    EXPECT_EQ(FileCount(), 1) << room;
  }
  ThrowIfError(SaveWith({.failing_call = 0, .error = EINTR, .room = new_.size()}));
  EXPECT_EQ(OnDisk(), new_);
}

TEST_P(InterruptedSave, ALimitOnFileSizeIsAnErrorAndNoSignal) {
  Reset();
  rlimit usual;
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const auto save_within = [&](size_t bytes) {
    const rlimit small = {.rlim_cur = bytes, .rlim_max = usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const absl::Status status = SaveWith({});
    setrlimit(RLIMIT_FSIZE, &usual);
    return status;
  };
  EXPECT_TRUE(IsError(save_within(new_.size() - 1), {"ulimit -f"}));
  EXPECT_EQ(OnDisk(), old_);
  EXPECT_TRUE(save_within(new_.size()).ok());
}

}  // namespace
}  // namespace isotrace
