#include "isotrace/runtime/execute/spill.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "isotrace/ir/base/mapped_pages.h"
#include "isotrace/ir/error.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/tracer/interpreter.h"

namespace isotrace::runtime {

void SpillCaptures(Graph& graph, const std::string& folder) {
  // Smaller ones, such as biases, are read where they lie in every run.
  constexpr size_t kLeastBytes = 64 << 10;
  std::vector<std::pair<Node*, size_t>> places;
  size_t total = 0;
  for (Node* capture : graph.captures()) {
    const size_t bytes = capture->type().is_tensor() ? ByteCount(capture->type()) : 0;
    if (bytes < kLeastBytes || internal::IsMapped(CapturedValue(*capture).data())) continue;
    places.emplace_back(capture, total);
    total += kernels::AlignUp(bytes);
  }
  if (places.empty()) return;

  const auto check = [&](bool succeeded) {
    if (!succeeded) throw Error(absl::ErrnoToStatus(errno, "cannot spill weights to " + folder));
  };
  std::string path = folder + "/isotrace-XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  check(file >= 0);
  const absl::Cleanup closes = [file] { close(file); };
  check(unlink(path.c_str()) == 0);
  for (const auto& [capture, offset] : places) {
    const auto* const data = static_cast<const char*>(CapturedValue(*capture).data());
    for (size_t done = 0, bytes = ByteCount(capture->type()); done < bytes;) {
      const ssize_t written =
          pwrite(file, data + done, bytes - done, static_cast<off_t>(offset + done));
      check(written > 0);
      done += written;
    }
  }
  void* const start = mmap(nullptr, total, PROT_READ, MAP_SHARED, file, 0);
  check(start != MAP_FAILED);
  internal::RegisterMapping(start, total);
  const std::shared_ptr<const void> mapping(start, [total](void* address) {
    internal::ForgetMapping(address);
    munmap(address, total);
  });
  for (const auto& [capture, offset] : places) {
    const Type& type = capture->type();
    graph.SetPayload(capture,
                     Tensor::FromMemory(type.dtype(), type.shape(),
                                        {mapping, static_cast<const char*>(start) + offset}));
  }
}

}  // namespace isotrace::runtime
