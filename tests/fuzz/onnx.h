// Seeds and mutations for the ONNX reader.
#ifndef ISOTRACE_TESTS_FUZZ_ONNX_H_
#define ISOTRACE_TESTS_FUZZ_ONNX_H_

#include <random>
#include <string>
#include <vector>

namespace isotrace::fuzz {

std::vector<std::string> OnnxModels();

// Changes bytes, or else makes a new model of arbitrary nodes, since bytes alone seldom reach an
// operator.
std::string MutateOnnx(std::string file, std::mt19937& random);

}  // namespace isotrace::fuzz

#endif  // ISOTRACE_TESTS_FUZZ_ONNX_H_
