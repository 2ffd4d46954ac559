#include "isotrace/tests/formats/onnx_model.h"

#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace isotrace::onnx_model {
namespace {

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string Attribute(std::string_view name, int type, const std::string& value) {
  return Field(5, Field(1, name) + value + Field(20, type));
}

}  // namespace

std::string Field(int number, int64_t value) { return Varint(number << 3) + Varint(value); }

std::string Field(int number, std::string_view bytes) {
  return absl::StrCat(Varint(number << 3 | 2), Varint(bytes.size()), bytes);
}

std::string Header(std::string_view name, int type, const std::vector<int64_t>& dims) {
  std::string fields;
  for (const int64_t dim : dims) fields += Field(1, dim);
  return fields + Field(2, type) + Field(8, name);
}

std::string Data(std::string_view name, const Tensor& tensor) {
  const std::map<DType, int> types = {{DType::kFloat32, kFloat},
                                      {DType::kUInt8, kUInt8},
                                      {DType::kInt8, kInt8},
                                      {DType::kInt64, kInt64},
                                      {DType::kBool, kBool}};
  std::vector<int64_t> dims;
  for (const SymInt& size : tensor.shape()) dims.push_back(size.value());
  return Header(name, types.at(tensor.dtype()), dims) +
         Field(9, {static_cast<const char*>(tensor.data()), ByteCount(tensor.type())});
}

std::string Int(std::string_view name, int64_t value) {
  return Attribute(name, 2, Field(3, value));
}

std::string Ints(std::string_view name, const std::vector<int64_t>& values) {
  std::string packed;
  for (const int64_t value : values) packed += Varint(value);
  return Attribute(name, 7, Field(8, packed));
}

std::string Float(std::string_view name, float value) {
  return Attribute(
      name, 1,
      Varint(2 << 3 | 5) + std::string(reinterpret_cast<const char*>(&value), sizeof value));
}

std::string Text(std::string_view name, std::string_view value) {
  return Attribute(name, 3, Field(4, value));
}

std::string Subgraph(std::string_view name, std::string_view graph) {
  return Attribute(name, 5, Field(6, graph));
}

std::string Input(std::string_view name, int type, const Names& sizes) {
  std::string shape;
  for (const std::string& size : sizes) {
    int64_t value = 0;
    shape += Field(1, absl::SimpleAtoi(size, &value) ? Field(1, value) : Field(2, size));
  }
  return Field(
      11, Field(1, name) + (type == 0 ? "" : Field(2, Field(1, Field(1, type) + Field(2, shape)))));
}

std::string Output(std::string_view name) { return Field(12, Field(1, name)); }

std::string Weight(std::string_view name, const Tensor& tensor) {
  return Field(5, Data(name, tensor));
}

std::string Step(std::string_view op, const Names& inputs, const Names& outputs,
                 std::string_view attributes) {
  std::string fields;
  for (const std::string& name : inputs) fields += Field(1, name);
  for (const std::string& name : outputs) fields += Field(2, name);
  const size_t colon = op.find(':');
  if (colon != std::string_view::npos) fields += Field(7, op.substr(0, colon));
  return Field(1, absl::StrCat(fields, Field(4, op.substr(colon + 1)), attributes));
}

std::string Model(std::string_view graph, int64_t opset) {
  return Field(1, 9) + Field(7, graph) + Field(8, Field(2, opset));
}

}  // namespace isotrace::onnx_model
