// One node, as the binding of its operator sees it, and the table of those bindings.
#ifndef ISOTRACE_FORMATS_ONNX_CALL_H_
#define ISOTRACE_FORMATS_ONNX_CALL_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "isotrace/formats/onnx/known.h"
#include "isotrace/formats/onnx/proto.h"
#include "isotrace/formats/onnx/tensors.h"

namespace isotrace::onnx {

class GraphReader;

struct Value {
  enum class Kind : uint8_t {
    kNone,  // An absent input, or an empty optional. Any other optional is its element.
    kTensor,
    kSequence,
    // A sequence that a loop adds to. After the loop, `tensor` has all its elements stacked. In the
    // body, `elements` has only those of this step.
    kGrowing,
    kUnread,  // Something that it depends on is among the problems.
  };

  Value() = default;
  Value(Tensor tensor, int narrow_bits = 0)
      : kind(tensor.defined() ? Kind::kTensor : Kind::kNone),
        tensor(std::move(tensor)),
        narrow_bits(narrow_bits) {}
  static Value Sequence(std::vector<Tensor> elements);

  Kind kind = Kind::kNone;
  Tensor tensor;
  int narrow_bits = 0;  // As in ElementType.
  // What a cast to f32 gives, if there is a quicker way to that than through `tensor`.
  Tensor in_f32;
  std::vector<Tensor> elements;
};

// A node's outputs in order: `return x;` or `return {values, indices};`. It may end before those
// that the node does not name.
struct Result : std::vector<Value> {
  using vector::vector;
  Result(Tensor tensor) : vector{Value(std::move(tensor))} {}
  Result(Value value) : vector{std::move(value)} {}
  Result(std::vector<Value> values) : vector(std::move(values)) {}
  Result(const std::vector<Tensor>& tensors) : vector(tensors.begin(), tensors.end()) {}
};

// An attribute, with the reader of the graph whose values its subgraphs may name.
struct BoundAttribute {
  std::string_view name;
  const Attribute* attribute;
  GraphReader* reader;
};

// A getter of an attribute takes the specification's default as `otherwise`, and without one fails
// if it is absent. An attribute that the binding never reads makes the node unsupported.
class Call {
 public:
  Call(GraphReader& reader, const NodeProto& node, int64_t version, std::vector<Value> inputs,
       std::vector<BoundAttribute> attributes);

  // Of the operator set that the node's domain has in this model.
  int64_t version() const { return version_; }
  std::string_view op() const { return node_.op_type; }
  Known& known() const;

  const std::vector<Value>& values() const { return inputs_; }
  const Value& value(size_t input) const;
  bool has_input(size_t input) const { return value(input).kind != Value::Kind::kNone; }
  const Tensor& operator[](size_t input) const;
  // Undefined if it is absent.
  Tensor optional(size_t input) const { return has_input(input) ? (*this)[input] : Tensor(); }
  std::vector<Tensor> tensors(size_t first = 0) const;
  const std::vector<Tensor>& sequence(size_t input) const;
  // The only element, as a plain number if it is known, and otherwise at rank 0.
  Tensor scalar(size_t input) const;
  // The only element of a tensor of integers.
  SymInt size(size_t input, Range range = Range::All()) const;
  // The attribute `name` of an older version, or else the input. Undefined if there is neither.
  Tensor moved(std::string_view name, size_t input) const;

  size_t output_count() const { return node_.outputs.size(); }
  bool wants(size_t output) const {
    return output < output_count() && !node_.outputs[output].empty();
  }

  bool has(std::string_view name) const { return Find(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const {
    return integer(name, otherwise ? 1 : 0) != 0;
  }
  double real(std::string_view name, std::optional<double> otherwise = {}) const;
  std::string_view string(std::string_view name,
                          std::optional<std::string_view> otherwise = {}) const;
  // Refuses any but `choices`, of which the first is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  DType dtype(std::string_view name, DType otherwise) const;
  // These three are empty if it is absent.
  Dims integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string_view> strings(std::string_view name) const;
  // It has `count` elements, each `otherwise` if it is absent.
  Dims integers(std::string_view name, int64_t count, int64_t otherwise) const;
  Value tensor(std::string_view name) const;
  const GraphProto& graph(std::string_view name) const;
  // Runs that subgraph.
  std::vector<Value> Run(std::string_view name, std::vector<Value> inputs) const;
  // For attributes that cannot change the results.
  void Ignore(std::initializer_list<std::string_view> names) const;

  void CheckAllRead() const;

 private:
  const BoundAttribute* Find(std::string_view name) const;
  template <typename T>
  const T& Only(std::string_view name, std::vector<T> Attribute::* list) const;

  GraphReader& reader_;
  const NodeProto& node_;
  int64_t version_;
  std::vector<Value> inputs_;
  std::vector<BoundAttribute> attributes_;
  mutable std::vector<bool> read_;
};

struct Binding {
  // One operator, or several with spaces between. One of com.microsoft starts with "ms.", and one
  // of ai.onnx.preview with "preview.".
  std::string_view names;
  Result (*function)(const Call&);
};

// A file's bindings, which a global of this type adds to the table.
class Family {
 public:
  Family(std::initializer_list<Binding> bindings);
};

// Every name of every binding, sorted.
std::vector<std::string_view> BoundNames();

// Null if there is none.
const Binding* FindBinding(std::string_view domain, std::string_view op);

}  // namespace isotrace::onnx

#endif  // ISOTRACE_FORMATS_ONNX_CALL_H_
