// Makes text from a file fit for a message.
#ifndef ISOTRACE_FORMATS_IO_TEXT_H_
#define ISOTRACE_FORMATS_IO_TEXT_H_

#include <string>
#include <string_view>

namespace isotrace::formats {

// Of bounded length, and with every byte outside printable ASCII as \xNN.
std::string Printable(std::string_view text);

// The same in quotes, with quotes and backslashes escaped too.
std::string Quoted(std::string_view name);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IO_TEXT_H_
