// Reading a file by mapping or copying it, and writing one so that it is whole or not there.
#ifndef ISOTRACE_FORMATS_IO_FILE_H_
#define ISOTRACE_FORMATS_IO_FILE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "isotrace/ir/error.h"

namespace isotrace::formats {

// A file's bytes, or some of them, which stay valid while `owner` has a copy. As with any
// mapping, the file must not be cut or rewritten in place meanwhile. Replacing it is fine.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Long work on bytes goes in steps of this size, between which it can be stopped.
inline constexpr size_t kChunkBytes = size_t{8} << 20;

// Is told the share of the work that is done.
using Progress = absl::FunctionRef<void(double fraction)>;
inline void IgnoreProgress(double /*fraction*/) {}

// These throw an Error that leaves it to the caller to name the path.
MappedFile MapFile(const std::string& path);
// Reads the file into memory, after which nothing that happens to it matters.
MappedFile CopyFile(const std::string& path, Progress progress);

// The same for bytes that the caller will not keep.
MappedFile CopyBytes(std::string_view bytes);

// Makes the concatenation of `pieces` the file's content. After a failure or a crash, the path
// has either all of it or what it had before.
void WriteAtomically(const std::string& path, absl::Span<const std::string_view> pieces);

// Catch, with the path at the start of an error's message.
template <typename Body>
auto CatchForFile(const std::string& path, const Body& body) {
  return Catch([&] {
    try {
      return body();
    } catch (const Error& error) {
      FailWith(error.status().code(), path, ": ", error.status().message());
    }
  });
}

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IO_FILE_H_
