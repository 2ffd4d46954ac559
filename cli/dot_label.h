// What a node of a drawing says, as one of Graphviz's HTML-like labels.
#ifndef ISOTRACE_CLI_DOT_LABEL_H_
#define ISOTRACE_CLI_DOT_LABEL_H_

#include <string>
#include <string_view>
#include <vector>

#include "isotrace/ir/node.h"

namespace isotrace::cli {

// A bold title over smaller lines. Empty lines are left out, and long ones are shortened.
std::string DotLabel(std::string_view title, const std::vector<std::string>& lines);

// For a call: its op, the arguments that no edge shows, its type and its scope. Among fused
// calls, only a type that differs from the first operand's is worth its room.
std::string DotLabel(const Node& node, bool fused);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_DOT_LABEL_H_
