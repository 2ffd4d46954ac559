#include "isotrace/formats/onnx/proto.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/functional/function_ref.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"
#include "upb/wire/reader.h"

namespace isotrace::onnx {
namespace {

// Protocol buffers' own limit.
constexpr limits::Limit kBytes = {"bytes in an ONNX file, besides its external data",
                                  INT32_MAX - 1};
constexpr limits::Limit kMessages = {"messages in an ONNX file", 1 << 24};

[[noreturn]] void FailAsDamaged() {
  FailWith(absl::StatusCode::kDataLoss,
           "the ONNX file is cut off or damaged; copy or export it again");
}

// Reads the bytes of one message, or of a packed list. upb's own stream cannot be passed to an
// installed upb, since its layout depends on NDEBUG.
class Stream {
 public:
  explicit Stream(std::string_view bytes) : rest_(bytes) {}

  bool More() const { return !rest_.empty(); }
  uint64_t Varint() { return Read<uint64_t, upb_WireReader_ReadVarint>(); }
  uint32_t Tag() { return Read<uint32_t, upb_WireReader_ReadTag>(); }
  std::string_view Bytes(uint64_t size) {
    if (size > rest_.size()) FailAsDamaged();
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

 private:
  template <typename T, auto kRead>
  T Read() {
    // upb reads up to the longest varint without looking for the end.
    std::array<char, 10> padded = {};
    rest_.copy(padded.data(), padded.size());
    T value = 0;
    const char* const end = kRead(padded.data(), &value, /*stream=*/nullptr);
    if (end == nullptr) FailAsDamaged();
    Bytes(end - padded.data());
    return value;
  }

  std::string_view rest_;
};

struct Field {
  // A list may come packed, or as a field for each element.
  void AppendTo(std::vector<int64_t>& integers) const {
    if (is_varint) return integers.push_back(integer);
    for (Stream packed(bytes); packed.More();)
      integers.push_back(static_cast<int64_t>(packed.Varint()));
  }
  void AppendTo(std::vector<double>& floats) const {
    for (size_t i = 0; i + sizeof(float) <= bytes.size(); i += sizeof(float)) {
      float value;
      std::memcpy(&value, &bytes[i], sizeof value);
      floats.push_back(value);
    }
  }
  std::string_view domain() const { return bytes == "ai.onnx" ? "" : bytes; }

  uint32_t number;
  bool is_varint;
  int64_t integer = 0;
  std::string_view bytes;
};

static_assert(std::endian::native == std::endian::little);

// The numbers below are those of the fields in onnx.proto.
class Parser {
 public:
  ModelProto Model(std::string_view bytes) {
    ModelProto model;
    ForEach(bytes, [&](const Field& f) {
      if (f.number == 7) model.graph = Graph(f.bytes, 0);
      if (f.number == 8) model.opsets.push_back(OpsetOf(f.bytes));
      if (f.number == 25) model.functions.push_back(Function(f.bytes));
    });
    return model;
  }

 private:
  void ForEach(std::string_view message, absl::FunctionRef<void(const Field&)> visit) {
    kMessages.Check(++messages_);
    if (messages_ % 4096 == 0) ThrowIfStopped();
    for (Stream stream(message); stream.More();) {
      const uint32_t tag = stream.Tag();
      const uint8_t wire = upb_WireReader_GetWireType(tag);
      Field field = {upb_WireReader_GetFieldNumber(tag), wire == kUpb_WireType_Varint};
      if (field.number == 0) FailAsDamaged();
      if (field.is_varint) {
        field.integer = static_cast<int64_t>(stream.Varint());
      } else if (wire == kUpb_WireType_Delimited) {
        field.bytes = stream.Bytes(stream.Varint());
      } else if (wire == kUpb_WireType_32Bit || wire == kUpb_WireType_64Bit) {
        field.bytes = stream.Bytes(wire == kUpb_WireType_32Bit ? 4 : 8);
      } else {
        FailAsDamaged();
      }
      visit(field);
    }
  }

  Opset OpsetOf(std::string_view bytes) {
    Opset opset;
    ForEach(bytes, [&](const Field& f) {
      if (f.number == 1) opset.domain = f.domain();
      if (f.number == 2) opset.version = f.integer;
    });
    return opset;
  }

  void AddExternalEntry(TensorProto& tensor, std::string_view bytes) {
    std::string_view key, value;
    ForEach(bytes, [&](const Field& f) {
      if (f.number <= 2) (f.number == 1 ? key : value) = f.bytes;
    });
    if (key == "location") tensor.location = value;
    if (key == "offset") tensor.offset = value;
    if (key == "length") tensor.length = value;
  }

  TensorProto Dense(std::string_view bytes) {
    TensorProto tensor;
    ForEach(bytes, [&](const Field& f) {
      if (f.number == 1) f.AppendTo(tensor.dims);
      if (f.number == 2) tensor.data_type = f.integer;
      if (f.number == 4 || f.number == 10) tensor.fixed_data.push_back(f.bytes);
      if (f.number == 5 || f.number == 7 || f.number == 11) f.AppendTo(tensor.integer_data);
      if (f.number == 8) tensor.name = f.bytes;
      if (f.number == 9) tensor.raw_data = f.bytes;
      if (f.number == 13) AddExternalEntry(tensor, f.bytes);
      if (f.number == 14) tensor.is_external = f.integer == 1;
    });
    return tensor;
  }

  TensorProto Sparse(std::string_view bytes) {
    TensorProto tensor;
    tensor.sparse.resize(2);
    ForEach(bytes, [&](const Field& f) {
      if (f.number <= 2) tensor.sparse[f.number - 1] = Dense(f.bytes);
      if (f.number == 3) f.AppendTo(tensor.dims);
    });
    tensor.name = tensor.sparse[0].name;
    return tensor;
  }

  void ReadShape(ValueInfo& value, std::string_view bytes) {
    value.shape.emplace();
    ForEach(bytes, [&](const Field& dimension) {
      if (dimension.number != 1) return;
      ValueInfo::Dim& dim = value.shape->emplace_back();
      ForEach(dimension.bytes, [&](const Field& f) {
        if (f.number == 1) dim.value = f.integer;
        if (f.number == 2) dim.param = f.bytes;
      });
    });
  }

  void ReadType(ValueInfo& value, std::string_view bytes, bool in_optional = false) {
    using enum ValueInfo::Kind;
    ForEach(bytes, [&](const Field& type) {
      if (type.number == 6) return;
      value.kind = type.number == 1 ? kTensor : type.number == 4 ? kSequence : kOther;
      if (type.number != 1 && (type.number != 9 || in_optional)) return;
      ForEach(type.bytes, [&](const Field& f) {
        if (type.number == 9 && f.number == 1) ReadType(value, f.bytes, true);
        if (type.number == 1 && f.number == 1) value.elem_type = f.integer;
        if (type.number == 1 && f.number == 2) ReadShape(value, f.bytes);
      });
    });
  }

  ValueInfo Value(std::string_view bytes) {
    ValueInfo value;
    ForEach(bytes, [&](const Field& f) {
      if (f.number == 1) value.name = f.bytes;
      if (f.number == 2) ReadType(value, f.bytes);
    });
    return value;
  }

  Attribute AttributeOf(std::string_view bytes, int depth) {
    Attribute attribute;
    ForEach(bytes, [&](const Field& f) {
      if (f.number == 1) attribute.name = f.bytes;
      if (f.number == 2 || f.number == 7) f.AppendTo(attribute.floats);
      if (f.number == 3 || f.number == 8) f.AppendTo(attribute.ints);
      if (f.number == 4 || f.number == 9) attribute.strings.push_back(f.bytes);
      if (f.number == 5) attribute.tensors.push_back(Dense(f.bytes));
      if (f.number == 6) attribute.graphs.push_back(Graph(f.bytes, depth + 1));
      if (f.number == 20) attribute.type = f.integer;
      if (f.number == 21) attribute.reference = f.bytes;
      if (f.number == 22) attribute.tensors.push_back(Sparse(f.bytes));
    });
    // A writer of proto3 leaves out a value at its default.
    if (attribute.type == 1 && attribute.floats.empty()) attribute.floats = {0};
    if (attribute.type == 2 && attribute.ints.empty()) attribute.ints = {0};
    if (attribute.type == 3 && attribute.strings.empty()) attribute.strings = {""};
    return attribute;
  }

  NodeProto Node(std::string_view bytes, int depth) {
    limits::kNodes.Check(++nodes_);
    NodeProto node;
    ForEach(bytes, [&](const Field& f) {
      if (f.number == 1) node.inputs.push_back(f.bytes);
      if (f.number == 2) node.outputs.push_back(f.bytes);
      if (f.number == 3) node.name = f.bytes;
      if (f.number == 4) node.op_type = f.bytes;
      if (f.number == 5) node.attributes.push_back(AttributeOf(f.bytes, depth));
      if (f.number == 7) node.domain = f.domain();
      if (f.number == 8) node.overload = f.bytes;
    });
    return node;
  }

  GraphProto Graph(std::string_view bytes, int depth) {
    limits::kSubgraphDepth.Check(depth);
    GraphProto graph;
    ForEach(bytes, [&](const Field& f) {
      if (f.number == 1) graph.nodes.push_back(Node(f.bytes, depth));
      if (f.number == 5) graph.initializers.push_back(Dense(f.bytes));
      if (f.number == 11) graph.inputs.push_back(Value(f.bytes));
      if (f.number == 12) graph.outputs.push_back(Value(f.bytes));
      if (f.number == 15) graph.initializers.push_back(Sparse(f.bytes));
    });
    return graph;
  }

  FunctionProto Function(std::string_view bytes) {
    FunctionProto function;
    ForEach(bytes, [&](const Field& f) {
      if (f.number == 1) function.name = f.bytes;
      if (f.number == 4) function.body.inputs.push_back({f.bytes});
      if (f.number == 5) function.body.outputs.push_back({f.bytes});
      if (f.number == 7) function.body.nodes.push_back(Node(f.bytes, 0));
      if (f.number == 9) function.opsets.push_back(OpsetOf(f.bytes));
      if (f.number == 10) function.domain = f.domain();
      if (f.number == 11) function.defaults.push_back(AttributeOf(f.bytes, 0));
      if (f.number == 13) function.overload = f.bytes;
    });
    return function;
  }

  int64_t messages_ = 0, nodes_ = 0;
};

}  // namespace

ModelProto ParseModel(std::string_view bytes) {
  kBytes.Check(bytes.size());
  return Parser().Model(bytes);
}

}  // namespace isotrace::onnx
