// What users type for the examples that run a model.
#ifndef ISOTRACE_EXAMPLES_ARGUMENTS_H_
#define ISOTRACE_EXAMPLES_ARGUMENTS_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace isotrace::examples {

// `bazel run` starts a program in a folder of its own, so this starts from where the user was.
std::filesystem::path UserPath(const std::string& path);

// Integers between commas, semicolons or white space, in brackets or not. Throws for anything else,
// for an empty field among them, and if there is none.
std::vector<int64_t> ParseTokenIds(std::string_view text);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_ARGUMENTS_H_
