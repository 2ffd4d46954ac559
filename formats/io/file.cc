#include "isotrace/formats/io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/base/mapped_pages.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::formats {
namespace {

[[noreturn]] void FailWithErrno(std::string_view action) {
  throw Error(absl::ErrnoToStatus(errno, action));
}

// The system would take the path to end there, and so use another file.
void RequireNoNul(const std::string& path) {
  if (absl::StrContains(path, '\0')) Fail("a path cannot have a NUL byte");
}

void RequireRegularFile(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) Fail("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) Fail("it is not a regular file");
}

// Calls `read` with the open file and its size, unless that is 0.
MappedFile WithFile(const std::string& path, absl::FunctionRef<MappedFile(int, size_t)> read) {
  RequireNoNul(path);
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) FailWithErrno("cannot open the file");
  const absl::Cleanup close_file = [file] { close(file); };

  struct stat status;
  if (fstat(file, &status) != 0) FailWithErrno("cannot read the file's size");
  RequireRegularFile(status);
  limits::kFileBytes.Check(status.st_size);
  return status.st_size == 0 ? MappedFile() : read(file, static_cast<size_t>(status.st_size));
}

// A write past the process's limit would raise SIGXFSZ, which ends the process.
void CheckSize(absl::Span<const std::string_view> pieces) {
  size_t size = 0;
  for (const std::string_view piece : pieces) limits::kFileBytes.Check(size += piece.size());
  rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    FailWith(absl::StatusCode::kResourceExhausted, "cannot write the file: it needs ", size,
             " bytes, and this process may write only ", limit.rlim_cur, " (ulimit -f)");
  }
}

// A file that is being written, and that goes away unless it is put in place. It is in the folder
// where it will stay, since renaming is atomic only within a file system.
class Draft {
 public:
  // Where the system allows, the file has no name, so that even a kill leaves nothing behind.
  // Unlike mkstemp's, it has the permissions that the umask allows.
  explicit Draft(std::filesystem::path folder) : folder_(std::move(folder)) {
    file_ = open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (file_ >= 0 && access(PathInProc().c_str(), F_OK) == 0) return;
    if (file_ >= 0) close(file_);
    TakeName([&](const char* name) {
      return file_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    });
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    close(file_);
    if (!name_.empty()) unlink(name_.c_str());
  }

  void SetPermissions(mode_t mode) const {
    if (fchmod(file_, mode) != 0) FailWithErrno("cannot keep permissions");
  }

  void Write(std::string_view bytes) const {
    while (!bytes.empty()) {
      ThrowIfStopped();
      const ssize_t written = write(file_, bytes.data(), std::min(bytes.size(), kChunkBytes));
      if (written >= 0) {
        bytes.remove_prefix(static_cast<size_t>(written));
      } else if (errno != EINTR) {
        FailWithErrno("cannot write the file");
      }
    }
  }

  void PutInPlace(const std::string& path) {
    if (fsync(file_) != 0) FailWithErrno("cannot write the file");
    // A link cannot replace a file, so the draft has a name of its own for a moment.
    if (name_.empty()) {
      TakeName([&](const char* name) {
        return linkat(AT_FDCWD, PathInProc().c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
      });
    }
    if (std::rename(name_.c_str(), path.c_str()) != 0)
      FailWithErrno("cannot put the file in place");
    name_.clear();
    SyncFolder();
  }

 private:
  std::string PathInProc() const { return absl::StrCat("/proc/thread-self/fd/", file_); }

  // `create` is a system call that fails with EEXIST if the name is taken.
  void TakeName(absl::FunctionRef<int(const char*)> create) {
    for (int attempt = 0; name_.empty(); ++attempt) {
      std::string name = folder_ / absl::StrCat(".isotrace-", getpid(), "-", attempt, ".partial");
      if (create(name.c_str()) >= 0) {
        name_ = std::move(name);
      } else if (errno != EEXIST) {
        FailWithErrno("cannot create the file");
      }
    }
  }

  // Not every folder may be read, and not every file system syncs one.
  void SyncFolder() const {
    const int folder = open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    const absl::Cleanup close_folder = [folder] { close(folder); };
    if (fsync(folder) != 0 && errno != EINVAL && errno != ENOTSUP) {
      FailWithErrno("the new file is in place, but a power cut may bring back the old one");
    }
  }

  std::filesystem::path folder_;
  std::string name_;
  int file_;
};

}  // namespace

MappedFile MapFile(const std::string& path) {
  return WithFile(path, [](int file, size_t size) -> MappedFile {
    void* const address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (address == MAP_FAILED) FailWithErrno("cannot map the file");
    const std::shared_ptr<void> owner(address, [size](void* start) {
      internal::ForgetMapping(start);
      munmap(start, size);
    });
    internal::RegisterMapping(address, size);
    return {.bytes = {static_cast<const char*>(address), size}, .owner = owner};
  });
}

MappedFile CopyFile(const std::string& path, Progress progress) {
  return WithFile(path, [&](int file, size_t size) -> MappedFile {
    // A tensor's memory is aligned, and counts against the thread's budget.
    const auto memory = std::make_shared<Tensor>(Tensor::Uninitialized({DType::kUInt8, {size}}));
    auto* const bytes = static_cast<char*>(memory->mutable_data());
    for (size_t filled = 0; filled < size;) {
      ThrowIfStopped();
      const ssize_t count = read(file, bytes + filled, std::min(size - filled, kChunkBytes));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) FailWithErrno("cannot read the file");
      if (count == 0) FailWith(absl::StatusCode::kDataLoss, "the file was cut off as it was read");
      filled += count;
      progress(static_cast<double>(filled) / static_cast<double>(size));
    }
    return {{bytes, size}, memory};
  });
}

MappedFile CopyBytes(std::string_view bytes) {
  if (bytes.empty()) Fail("the model has no bytes");
  const auto memory =
      std::make_shared<Tensor>(Tensor::Uninitialized({DType::kUInt8, {bytes.size()}}));
  auto* const copy = static_cast<char*>(memory->mutable_data());
  std::ranges::copy(bytes, copy);
  return {{copy, bytes.size()}, memory};
}

void WriteAtomically(const std::string& path, absl::Span<const std::string_view> pieces) {
  RequireNoNul(path);
  CheckSize(pieces);
  // Renaming would replace a device or a pipe, where a write would go into it.
  struct stat old;
  const bool replaces = stat(path.c_str(), &old) == 0;
  if (replaces) RequireRegularFile(old);

  Draft draft(std::filesystem::path(path).parent_path() / ".");
  if (replaces) draft.SetPermissions(old.st_mode & 0777);
  for (const std::string_view piece : pieces) draft.Write(piece);
  draft.PutInPlace(path);
}

}  // namespace isotrace::formats
