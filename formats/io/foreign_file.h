// Recognises the files that people pass by mistake in place of a model or its weights.
#ifndef ISOTRACE_FORMATS_IO_FOREIGN_FILE_H_
#define ISOTRACE_FORMATS_IO_FOREIGN_FILE_H_

#include <optional>
#include <string_view>

namespace isotrace::formats {

// By its first bytes.
bool IsOnnx(std::string_view bytes);

// What a file appears to be, with advice, as words that follow "it is". This goes by a few
// marks alone, so ask only after a reader has refused the file.
std::optional<std::string_view> DescribeForeignFile(std::string_view bytes);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IO_FOREIGN_FILE_H_
