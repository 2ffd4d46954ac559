// Changes to inputs that get past a reader's syntax, lengths and checksums, as random bytes seldom
// do.
#ifndef ISOTRACE_TESTS_FUZZ_MUTATIONS_H_
#define ISOTRACE_TESTS_FUZZ_MUTATIONS_H_

#include <random>
#include <string>

namespace isotrace::fuzz {

// Makes a number an awkward one, or a word another of the text, or drops or repeats a list's item.
std::string MutateWords(std::string text, std::mt19937& random);

// Each does that, or renames an op, in the text that the input holds.
std::string MutateGraphText(std::string text, std::mt19937& random);
std::string MutatePt2(std::string file, std::mt19937& random);
std::string MutateSafetensors(std::string file, std::mt19937& random);
std::string MutateNpy(std::string file, std::mt19937& random);
std::string MutateSavedProgram(std::string file, std::mt19937& random);

}  // namespace isotrace::fuzz

#endif  // ISOTRACE_TESTS_FUZZ_MUTATIONS_H_
