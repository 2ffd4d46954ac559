// The metadata of a saved program, as found in its raw bytes before they can be trusted.
#ifndef ISOTRACE_FORMATS_IO_SAVED_FIELDS_H_
#define ISOTRACE_FORMATS_IO_SAVED_FIELDS_H_

#include <optional>
#include <string_view>

namespace isotrace::formats {

inline constexpr char kVersionField[] = "isotrace.version";
inline constexpr char kGraphField[] = "isotrace.graph";
inline constexpr char kInterfaceField[] = "isotrace.interface";
inline constexpr char kHeaderChecksumField[] = "isotrace.header_crc32c";
inline constexpr char kDataChecksumField[] = "isotrace.data_crc32c";

// The length bytes and as much of the JSON as the file has. Empty if it has no such start.
std::string_view RawHeader(std::string_view file);

// The value in the first `"field":"value"`, as a part of `header`. It is for values with no
// escapes.
std::optional<std::string_view> FindRawField(std::string_view header, std::string_view field);

// Whether the file is meant as a saved program, even if it is damaged.
bool IsSavedProgram(std::string_view file);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IO_SAVED_FIELDS_H_
