#include "isotrace/cli/model_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"

namespace isotrace::cli {
namespace {

using namespace std::string_view_literals;

// Whether its first line of substance opens a graph, or it is text that opens one later, in which
// case the parser says what stands in the way.
bool IsGraphText(std::string_view text) {
  if (!absl::StrContains(text, '\0') && absl::StrContainsIgnoreCase(text, "graph {")) return true;
  // Blanks, comments and what lies outside ASCII, such as a byte order mark, are the parser's job.
  while (!text.empty() && (text[0] == '#' || text[0] <= ' ' || text[0] == '\x7f')) {
    text.remove_prefix(text[0] == '#' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
  }
  return text.starts_with("graph");
}

}  // namespace

ModelKind KindOfModel(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return ModelKind::kArchive;
  std::string start(size_t{1} << 16, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  // The high half of the header's length, and the header's first byte.
  if (start.size() > 8 && start.substr(4, 5) == "\0\0\0\0{"sv) return ModelKind::kSaved;
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    Fail(path, ": it is text in UTF-16; save a graph as UTF-8");
  }
  return IsGraphText(start) ? ModelKind::kText : ModelKind::kArchive;
}

// The file is mapped, so the parser refuses one that is too long before any of it is read.
Graph ReadGraphText(const std::string& path) {
  const auto fail = [&] { Fail(path, ": ", std::generic_category().message(errno)); };
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) fail();
  const absl::Cleanup close_file = [&] { close(file); };
  const size_t size = lseek(file, 0, SEEK_END);
  void* const text = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (text == MAP_FAILED) fail();
  const absl::Cleanup unmap = [&] { munmap(text, size); };

  absl::StatusOr<Graph> graph = ParseGraph({static_cast<const char*>(text), size});
  if (!graph.ok()) FailWith(graph.status().code(), path, ": ", graph.status().message());
  return *std::move(graph);
}

}  // namespace isotrace::cli
