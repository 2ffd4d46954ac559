// The messages of onnx.proto, with the fields that we use. Strings and data stay in the file.
#ifndef ISOTRACE_FORMATS_ONNX_PROTO_H_
#define ISOTRACE_FORMATS_ONNX_PROTO_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace isotrace::onnx {

struct TensorProto {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw_data;
  // Otherwise the elements are little-endian floats in pieces, or integers.
  std::vector<std::string_view> fixed_data;
  std::vector<int64_t> integer_data;
  bool is_external = false;
  std::string_view location, offset, length;
  // A sparse tensor has its own `dims`, and then its values and its indices here.
  std::vector<TensorProto> sparse;
};

struct ValueInfo {
  enum class Kind : uint8_t { kUnknown, kTensor, kSequence, kOther };
  struct Dim {
    std::optional<int64_t> value;
    std::string_view param;
  };

  std::string_view name;
  Kind kind = Kind::kUnknown;  // That of the element, for an optional.
  int64_t elem_type = 0;
  std::optional<std::vector<Dim>> shape;
};

struct GraphProto;

// One value is a list of one.
struct Attribute {
  std::string_view name;
  std::string_view
      reference;  // In a function, the name of the call's attribute that it stands for.
  int64_t type = 0;
  std::vector<int64_t> ints;
  std::vector<double> floats;
  std::vector<std::string_view> strings;
  std::vector<TensorProto> tensors;
  std::vector<GraphProto> graphs;
};

struct NodeProto {
  std::string_view name, op_type, domain, overload;
  std::vector<std::string_view> inputs, outputs;
  std::vector<Attribute> attributes;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfo> inputs, outputs;
};

struct Opset {
  std::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view name, domain, overload;
  GraphProto body;
  std::vector<Attribute> defaults;
  std::vector<Opset> opsets;
};

struct ModelProto {
  std::optional<GraphProto> graph;
  std::vector<Opset> opsets;
  std::vector<FunctionProto> functions;
};

// Throws, with the code kDataLoss for bytes that are cut off or damaged. The default domain is "".
ModelProto ParseModel(std::string_view bytes);

}  // namespace isotrace::onnx

#endif  // ISOTRACE_FORMATS_ONNX_PROTO_H_
