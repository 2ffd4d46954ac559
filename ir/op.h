// An op's definition (schema, traits and shape rule) and the registry of all ops.
#ifndef ISOTRACE_IR_OP_H_
#define ISOTRACE_IR_OP_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "isotrace/ir/attr.h"
#include "isotrace/ir/type.h"

// Marks a global that is constructed before ordinary ones, so that those may already call ops.
#define ISOTRACE_EARLY [[gnu::init_priority(2000)]]

namespace isotrace {

class Op;

// The types of a call's tensor operands, which it refers to and does not own.
class OperandTypes {
 public:
  void push_back(const Type& type) { types_.push_back(&type); }
  size_t size() const { return types_.size(); }
  const Type& operator[](size_t index) const { return *types_[index]; }

 private:
  absl::InlinedVector<const Type*, 4> types_;
};

// What a shape rule sees of a call. Operands and attributes are each in schema order.
struct Signature {
  const Op& op;
  const OperandTypes& inputs;
  const Attrs& attrs;

  const Attr& attr(std::string_view name) const;
};

// How a pointwise op finds the dtype that it computes in.
enum class Promotion : uint8_t {
  kNone,      // Not a pointwise op.
  kCommon,    // The operands' promoted dtype.
  kNumeric,   // The same, and bool is refused.
  kFloating,  // The same, or float32 where that is not floating.
  kCompare,   // Computes as kCommon, and gives bool.
  kLogical,   // Computes in bool.
  kSelect,    // The first operand is a bool condition, and the others are promoted.
  kCast,      // The dtype is an attribute.
};

// What a small change in a floating operand can do to the result.
enum class Continuity : uint8_t {
  kSmooth,
  kSteepAtZero,  // As a root or a logarithm is.
  kJumps,        // As rounding does.
};

struct OpTraits {
  // Each element of the result depends on the same element of the broadcast operands.
  Promotion pointwise = Promotion::kNone;
  bool commutative = false;
  // Two calls may differ, so a call is never merged, folded, dropped or reordered.
  bool has_effect = false;
  // The result is a number that depends on data: a new symbol.
  bool binds_symbol = false;
  // The op shapes the graph and has no kernel: whoever runs a graph carries it out.
  bool structural = false;
  // A call acts on the world, as a collective or a log does. Each runs exactly once, in the
  // program's order, also inside control flow. It implies `has_effect`, which by itself means that
  // the op draws random numbers.
  bool ordered_effect = false;
  // The result is the first operand's elements under other strides. Only for the library's ops.
  bool view = false;
  // It combines the elements along the list `dim` into one, and has a `keepdim`.
  bool reduction = false;
  Continuity continuity = Continuity::kSmooth;
  // Its kernel takes complex and the other emulated dtypes as they are. Only for the library's ops.
  bool never_emulated = false;
};

// One parameter of a schema such as "sum(Tensor self, int[] dim, bool keepdim)".
struct Param {
  enum class Kind : uint8_t {
    kTensor,
    kTensorList,  // At most one in a schema. It takes the operands that the others leave.
    kBool,
    kInt,
    kIntList,
    kSymInt,
    kSymIntList,
    kFloat,
    kScalar,
    kDType,
    kString,
    kGraph,
  };

  Kind kind;
  std::string name;
  bool optional = false;  // Written `Tensor? bias`.
  bool keyword = false;   // Comes after `*`, and prints with its name.

  bool is_operand() const { return kind == Kind::kTensor || kind == Kind::kTensorList; }
};

// An op is registered under its name while it lives, and must outlive the graphs that call it.
class Op {
 public:
  enum class Kind : uint8_t { kPrimitive, kComposite, kCustom };

  // Gives the results' types, or throws. It states its needs of symbolic sizes with Expect.
  using ShapeRule = Types (*)(const Signature&);

  // A schema that ends in `-> Tensor[]` has any number of results, and any other has one.
  // The name may have a namespace, as in `mine::rms`; `iso` is the library's. Throws if the schema
  // is malformed or the name is taken.
  Op(std::string_view schema, ShapeRule rule, OpTraits traits = {}, Kind kind = Kind::kPrimitive);
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op();

  // Null if there is none.
  static const Op* Find(std::string_view name);
  // Throws if there is none.
  static const Op& Named(std::string_view name);
  // Sorted by name.
  static std::vector<const Op*> All();

  const std::string& name() const { return name_; }
  const std::string& schema() const { return schema_; }
  const std::vector<Param>& params() const { return params_; }
  const OpTraits& traits() const { return traits_; }
  Kind kind() const { return kind_; }
  bool is_composite() const { return kind_ == Kind::kComposite; }
  bool is_pointwise() const { return traits_.pointwise != Promotion::kNone; }
  bool returns_tuple() const { return returns_tuple_; }
  // Whether it draws random numbers from the thread's generator.
  bool draws() const { return draws_; }
  // Whether a call has an ordered effect: the op's own, or one in a subgraph among `attrs`.
  bool HasOrderedEffect(const Attrs& attrs) const;

  // How many of a call's `count` operands belong to its `Tensor[]` parameter.
  size_t ListLength(size_t count) const { return count - fixed_operands_; }

  // The position among a call's attributes of the one with this name in the schema.
  std::optional<size_t> FindAttr(std::string_view name) const {
    for (size_t i = 0; i < attr_names_.size(); ++i) {
      if (attr_names_[i] == name) return i;
    }
    return std::nullopt;
  }
  // The same, but it throws if there is none.
  size_t AttrIndex(std::string_view name) const {
    const std::optional<size_t> index = FindAttr(name);
    if (!index) FailWithoutAttr(name);
    return *index;
  }

  // Throws unless the arguments fit the schema.
  void CheckArguments(const OperandTypes& inputs, const Attrs& attrs) const;
  // Checks the arguments and applies the shape rule. An error names the op and the operands' types.
  Types Infer(const OperandTypes& inputs, const Attrs& attrs) const;

  friend bool operator==(const Op& a, const Op& b) { return &a == &b; }

 private:
  [[noreturn]] void FailWithoutAttr(std::string_view name) const;

  std::string schema_;
  std::string name_;
  std::vector<Param> params_;
  size_t fixed_operands_ = 0;
  std::vector<std::string> attr_names_;
  bool has_list_ = false;
  bool returns_tuple_ = false;
  bool draws_;
  ShapeRule rule_;
  OpTraits traits_;
  Kind kind_;
};

inline const Attr& Signature::attr(std::string_view name) const {
  return attrs.at(op.AttrIndex(name));
}

// "matmul(f32[2, 3], f32[4, 5])", for messages.
std::string DescribeCall(const Op& op, const OperandTypes& inputs);

}  // namespace isotrace

#endif  // ISOTRACE_IR_OP_H_
