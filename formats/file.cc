#include "isotrace/formats/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "isotrace/ir/error.h"

namespace isotrace::formats {
namespace {

[[noreturn]] void FailWithErrno(std::string_view action) {
  throw Error(absl::ErrnoToStatus(errno, action));
}

void RequireRegularFile(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) Fail("it is a folder, not a file");
  if (!S_ISREG(status.st_mode)) Fail("it is not a regular file");
}

// Creates an empty file in the same folder as `path`, since renaming is atomic only within a file
// system. Unlike mkstemp's, it has the permissions that the umask allows.
std::pair<int, std::string> CreateBeside(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  for (int attempt = 0;; ++attempt) {
    std::string name = folder / absl::StrCat(".isotrace-", getpid(), "-", attempt, ".partial");
    const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0) return {file, std::move(name)};
    if (errno != EEXIST) FailWithErrno("cannot create the file");
  }
}

void WriteAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      FailWithErrno("cannot write the file");
    }
  }
}

}  // namespace

MappedFile MapFile(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) FailWithErrno("cannot open the file");
  const absl::Cleanup close_file = [file] { close(file); };

  struct stat status;
  if (fstat(file, &status) != 0) FailWithErrno("cannot read the file's size");
  RequireRegularFile(status);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};

  void* const address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (address == MAP_FAILED) FailWithErrno("cannot map the file");
  return {.bytes = {static_cast<const char*>(address), size},
          .owner = std::shared_ptr<void>(address, [size](void* start) { munmap(start, size); })};
}

void WriteAtomically(const std::string& path, absl::Span<const std::string_view> pieces) {
  // Renaming would replace a device or a pipe, where a write would go into it.
  struct stat old;
  const bool replaces = stat(path.c_str(), &old) == 0;
  if (replaces) RequireRegularFile(old);

  const std::pair<int, std::string> created = CreateBeside(path);
  const int file = created.first;
  const char* const partial = created.second.c_str();
  const absl::Cleanup close_file = [file] { close(file); };
  absl::Cleanup remove_partial = [partial] { unlink(partial); };

  if (replaces && fchmod(file, old.st_mode & 0777) != 0) FailWithErrno("cannot keep permissions");
  for (const std::string_view piece : pieces) WriteAll(file, piece);
  if (fsync(file) != 0) FailWithErrno("cannot write the file");
  if (std::rename(partial, path.c_str()) != 0) FailWithErrno("cannot put the file in place");
  std::move(remove_partial).Cancel();
}

}  // namespace isotrace::formats
