// Keeps text from a model or a file plain, wherever it is printed.
#ifndef ISOTRACE_CLI_ESCAPE_H_
#define ISOTRACE_CLI_ESCAPE_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace isotrace::cli {

// For a terminal. Control characters, marks that reorder text and bytes that are not UTF-8 become
// \xNN. The first keeps line breaks.
std::string Lines(std::string_view text);
std::string OneLine(std::string_view text);

// OneLine, with "..." for as much of its middle as would take it past that many columns.
std::string Shortened(std::string_view text, size_t columns);

// OneLine as text in one of Graphviz's HTML-like labels.
std::string DotText(std::string_view text);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_ESCAPE_H_
