// Keeps text from a model or a file plain, wherever it is printed.
#ifndef ISOTRACE_CLI_ESCAPE_H_
#define ISOTRACE_CLI_ESCAPE_H_

#include <string>
#include <string_view>

namespace isotrace::cli {

// For a terminal. Control characters, marks that reorder text and bytes that are not UTF-8 become
// \xNN. The first keeps line breaks.
std::string Lines(std::string_view text);
std::string OneLine(std::string_view text);

// The same as string literals.
std::string JsonString(std::string_view text);
std::string DotString(std::string_view lines);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_ESCAPE_H_
