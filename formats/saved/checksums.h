// The two checksums of a saved program. Each is a CRC-32C in 8 hexadecimal digits.
#ifndef ISOTRACE_FORMATS_SAVED_CHECKSUMS_H_
#define ISOTRACE_FORMATS_SAVED_CHECKSUMS_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "isotrace/formats/io/file.h"

namespace isotrace::formats {

// What the header's checksum is taken to be while it is computed.
inline constexpr char kBlankChecksum[] = "00000000";

// Of the concatenation of `pieces`.
std::string Checksum(absl::Span<const std::string_view> pieces, Progress progress = IgnoreProgress);

// Whether a RawHeader has a checksum, and the right one.
bool HeaderIsIntact(std::string_view header);

// These recompute checksums in place, and throw if the fields are absent. The first needs only the
// start of a file, and the second does both checksums of a whole file.
void StampHeaderChecksum(std::string& file);
void StampChecksums(std::string& file);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_SAVED_CHECKSUMS_H_
