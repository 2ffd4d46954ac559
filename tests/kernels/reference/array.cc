#include "tests/kernels/reference/array.h"

#include "absl/strings/str_cat.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/kernels.h"

namespace isotrace::reference {
namespace {

Buffer BufferOf(const Array& array) {
  Buffer buffer = {.dtype = array.type.dtype(), .data = const_cast<char*>(array.bytes.data())};
  for (const SymInt& size : array.type.shape()) buffer.sizes.push_back(size.value());
  return buffer;
}

template <typename T>
Array Exact(const std::vector<T>& values, const Shape& shape) {
  const auto* first = reinterpret_cast<const char*>(values.data());
  return {Type(DTypeOf<T>(), SameShape(shape, {-1}) ? Shape{SymInt(values.size())} : shape),
          {first, first + values.size() * sizeof(T)}};
}

template <typename T>
std::vector<T> Elements(const Array& array) {
  const Array wide = Compute(prim::to, {array}, {DTypeOf<T>()});
  const T* first = reinterpret_cast<const T*>(wide.bytes.data());
  return {first, first + wide.bytes.size() / sizeof(T)};
}

}  // namespace

std::vector<double> Array::Values() const { return Elements<double>(*this); }

std::string Array::Text() const {
  std::string text = type.ToString();
  if (IsFloating(type.dtype())) {
    for (const double value : Values()) absl::StrAppend(&text, " ", value);
  } else {
    for (const int64_t value : Elements<int64_t>(*this)) absl::StrAppend(&text, " ", value);
  }
  return text;
}

Array Of(DType dtype, const std::vector<double>& values, const Shape& shape) {
  return Compute(prim::to, {Exact(values, shape)}, {dtype});
}

Array F32(const std::vector<double>& values, const Shape& shape) {
  return Of(DType::kFloat32, values, shape);
}

Array I64(const std::vector<int64_t>& values, const Shape& shape) { return Exact(values, shape); }

Array Number(const Scalar& value) {
  return {Type::Number(value), IsFloating(value.dtype())
                                   ? Exact<double>({value.ToDouble()}, {}).bytes
                                   : I64({value.integer().value()}).bytes};
}

Array Compute(const Op& op, const std::vector<Array>& inputs, const Attrs& attrs) {
  OperandTypes types;
  std::vector<Buffer> buffers;
  for (const Array& input : inputs) {
    types.push_back(input.type);
    buffers.push_back(BufferOf(input));
  }
  Array result = {op.Infer(types, attrs)[0]};
  // Not zeros, which would hide an element that the kernel leaves unwritten.
  result.bytes.resize(BufferOf(result).bytes(), 0x55);
  const DType compute = op.is_pointwise() ? ComputeType({op, types, attrs}) : result.type.dtype();
  FindKernel(op)({op, buffers, attrs, {BufferOf(result)}, compute});
  return result;
}

std::string Show(const Op& op, const std::vector<Array>& inputs, const Attrs& attrs) {
  try {
    return Compute(op, inputs, attrs).Text();
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace isotrace::reference
