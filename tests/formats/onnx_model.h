// Writes small ONNX models, so that tests need no Python. Each function gives encoded fields.
#ifndef ISOTRACE_TESTS_FORMATS_ONNX_MODEL_H_
#define ISOTRACE_TESTS_FORMATS_ONNX_MODEL_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/tracer/tensor.h"

namespace isotrace::onnx_model {

using Names = std::vector<std::string>;

constexpr int kFloat = 1, kUInt8 = 2, kInt8 = 3, kInt64 = 7, kString = 8, kBool = 9, kInt4 = 22;

std::string Field(int number, int64_t value);
std::string Field(int number, std::string_view bytes);

// A TensorProto without its data, and with it.
std::string Header(std::string_view name, int type, const std::vector<int64_t>& dims);
std::string Data(std::string_view name, const Tensor& tensor);

// Attributes, as fields of a node.
std::string Int(std::string_view name, int64_t value);
std::string Ints(std::string_view name, const std::vector<int64_t>& values);
std::string Float(std::string_view name, float value);
std::string Text(std::string_view name, std::string_view value);
std::string Subgraph(std::string_view name, std::string_view graph);

// Fields of a graph. A size is a number or a name, and an op may be "domain:op".
std::string Input(std::string_view name, int type = 0, const Names& sizes = {});
std::string Output(std::string_view name);
std::string Weight(std::string_view name, const Tensor& tensor);
std::string Step(std::string_view op, const Names& inputs, const Names& outputs,
                 std::string_view attributes = "");

std::string Model(std::string_view graph, int64_t opset = 17);

}  // namespace isotrace::onnx_model

#endif  // ISOTRACE_TESTS_FORMATS_ONNX_MODEL_H_
