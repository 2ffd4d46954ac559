#include "isotrace/cli/model_file.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/match.h"
#include "isotrace/formats/io/file.h"
#include "isotrace/formats/io/saved_fields.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"

namespace isotrace::cli {
namespace {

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
  const absl::StatusOr<formats::MappedFile> file = Catch([&] { return formats::MapFile(path); });
  if (!file.ok()) return ModelKind::kArchive;
  const std::string_view start = file->bytes.substr(0, size_t{1} << 16);
  // Text may have a brace in that place too, but no zero before it.
  if (!formats::RawHeader(start).empty() && start[7] == '\0') return ModelKind::kSaved;
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    Fail(path, ": it is text in UTF-16; save a graph as UTF-8");
  }
  return IsGraphText(start) ? ModelKind::kText : ModelKind::kArchive;
}

// The file is mapped, so the parser refuses one that is too long before any of it is read.
Graph ReadGraphText(const std::string& path) {
  return ValueOrThrow(formats::CatchForFile(
      path, [&] { return ValueOrThrow(ParseGraph(formats::MapFile(path).bytes)); }));
}

}  // namespace isotrace::cli
