#include "isotrace/formats/saved/checksums.h"

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "isotrace/formats/io/saved_fields.h"
#include "isotrace/ir/base/mapped_pages.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::formats {
namespace {

constexpr size_t kDigits = std::string_view(kBlankChecksum).size();

// Where in the header a checksum's digits are.
std::optional<size_t> FindDigits(std::string_view header, std::string_view field) {
  const std::optional<std::string_view> digits = FindRawField(header, field);
  if (!digits || digits->size() != kDigits) return std::nullopt;
  return digits->data() - header.data();
}

size_t RequireDigits(std::string_view header, std::string_view field) {
  const std::optional<size_t> place = FindDigits(header, field);
  if (!place) Fail("the header has no ", field, " of ", kDigits, " digits");
  return *place;
}

std::string HeaderChecksum(std::string_view header, size_t place) {
  return Checksum({header.substr(0, place), kBlankChecksum, header.substr(place + kDigits)});
}

}  // namespace

std::string Checksum(absl::Span<const std::string_view> pieces, Progress progress) {
  size_t total = 0, done = 0;
  for (const std::string_view piece : pieces) total += piece.size();
  absl::crc32c_t crc{0};
  for (const std::string_view piece : pieces) {
    for (size_t start = 0; start < piece.size(); start += kChunkBytes) {
      ThrowIfStopped();
      const std::string_view chunk = piece.substr(start, kChunkBytes);
      crc = absl::ExtendCrc32c(crc, chunk);
      internal::ReleaseMappedPages(chunk.data(), chunk.size());
      done += chunk.size();
      progress(static_cast<double>(done) / static_cast<double>(total));
    }
  }
  return absl::StrCat(absl::Hex(static_cast<uint32_t>(crc), absl::kZeroPad8));
}

// Digits are compared as text, or a bit that changes a letter's case would pass.
bool HeaderIsIntact(std::string_view header) {
  const std::optional<size_t> place = FindDigits(header, kHeaderChecksumField);
  return place && header.substr(*place, kDigits) == HeaderChecksum(header, *place);
}

void StampHeaderChecksum(std::string& file) {
  const std::string_view header = RawHeader(file);
  const size_t place = RequireDigits(header, kHeaderChecksumField);
  HeaderChecksum(header, place).copy(&file[place], kDigits);
}

void StampChecksums(std::string& file) {
  const std::string_view header = RawHeader(file);
  const size_t place = RequireDigits(header, kDataChecksumField);
  Checksum({std::string_view(file).substr(header.size())}).copy(&file[place], kDigits);
  StampHeaderChecksum(file);
}

}  // namespace isotrace::formats
