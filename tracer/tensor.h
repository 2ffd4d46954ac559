// The value that programs compute with.
#ifndef ISOTRACE_TRACER_TENSOR_H_
#define ISOTRACE_TRACER_TENSOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "isotrace/ir/printable.h"
#include "isotrace/ir/type.h"

namespace isotrace {

namespace internal {

struct Handle;

struct TensorImpl {
  Type type;
  std::shared_ptr<void> storage;   // Null for a fake tensor and for a handle.
  bool owns_storage = false;       // We allocated it, so it can be written once nobody shares it.
  const Handle* handle = nullptr;  // Set if a trace or a transform made this tensor: see level.h.
};

}  // namespace internal

// An immutable, dense, row-major array. Copies are cheap and share it, and `x += y` rebinds `x`.
class Tensor {
 public:
  // Undefined: what an absent optional operand is.
  Tensor() = default;

  // Copies `values`. Throws unless they fill `shape`, which is one dimension by default.
  template <typename T>
  static Tensor FromVector(const std::vector<T>& values, const Shape& shape) {
    Tensor tensor = ForValues(DTypeOf<T>(), shape, values.size());
    std::copy(values.begin(), values.end(), static_cast<T*>(tensor.mutable_data()));
    return tensor;
  }
  template <typename T>
  static Tensor FromVector(const std::vector<T>& values) {
    return FromVector(values, {values.size()});
  }
  // Shares `data`, which is aligned for `dtype` and must never change.
  static Tensor FromMemory(DType dtype, Shape shape, std::shared_ptr<const void> data);
  // Refers to the caller's memory, as a string_view does. It must stay valid and unchanged while
  // this tensor is in use, or a `reshape` of it, or a program that captured it. The results of an
  // Executable never refer to it.
  static Tensor Borrow(DType dtype, Shape shape, const void* data);
  template <typename T>
  static Tensor Borrow(const T* data, Shape shape) {
    return Borrow(DTypeOf<T>(), std::move(shape), data);
  }
  // A tensor with no data, to trace from shapes alone. Ops on it give fake results.
  static Tensor Fake(DType dtype, Shape shape);
  // A plain number as an operand or as a program's argument: see Type::Number.
  static Tensor Number(Scalar value);

  bool defined() const { return impl_ != nullptr; }
  const Type& type() const { return impl_ ? impl_->type : NoType(); }
  DType dtype() const { return type().dtype(); }
  const Shape& shape() const { return type().shape(); }
  int64_t dim() const { return type().rank(); }
  // A negative `dim` counts from the end.
  SymInt size(int64_t dim) const { return type().size(dim); }
  SymInt numel() const { return type().numel(); }

  // Both throw if there is no data, or if the value is being traced: a graph must not freeze it.
  // ToVector needs the matching `T`, and item converts a tensor's only element.
  template <typename T>
  std::vector<T> ToVector() const {
    const Tensor plain = Read(DTypeOf<T>());
    const auto* first = static_cast<const T*>(plain.data());
    return std::vector<T>(first, first + plain.numel().value());
  }
  template <typename T>
  T item() const {
    const Scalar value = ReadItem();
    return IsFloating(value.dtype()) ? static_cast<T>(value.ToDouble())
                                     : static_cast<T>(value.integer().value());
  }

  // The type and the values, abridged if there are many. It never throws, and so suits debugging
  // during a trace.
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Tensor);

  // Whether the two are copies of one tensor.
  bool Is(const Tensor& other) const { return impl_ == other.impl_; }

  // What follows is for modes and back ends.

  // The tensor that holds this one's data, even during a trace. Undefined if there is none.
  const Tensor& Peek() const;
  bool has_data() const { return Peek().defined(); }
  // Null if there is no data.
  const void* data() const;
  // Element `index` in row-major order, of a tensor that has data and is not complex. The
  // bits of a u64 come as an int64.
  Scalar ElementAt(int64_t index) const;

  // Memory aligned to 64 bytes, to be filled through mutable_data() before the tensor is shared.
  static Tensor Uninitialized(Type type);
  void* mutable_data() const { return impl_->storage.get(); }
  // The same memory under another static type, which must not need more bytes.
  Tensor WithType(Type type) const;
  // Whether nothing else can see the memory, so that whoever holds this tensor may overwrite it.
  bool IsSoleOwner() const;
  // Whether nothing here keeps the memory alive: see Borrow.
  bool IsBorrowed() const;

  const internal::Handle* handle() const { return impl_ ? impl_->handle : nullptr; }

 private:
  friend struct internal::Handle;
  explicit Tensor(std::shared_ptr<const internal::TensorImpl> impl) : impl_(std::move(impl)) {}

  static const Type& NoType();
  static Tensor ForValues(DType dtype, const Shape& shape, size_t count);
  const Tensor& Readable() const;
  Tensor Read(DType dtype) const;
  Scalar ReadItem() const;

  std::shared_ptr<const internal::TensorImpl> impl_;
};

using Tensors = absl::InlinedVector<Tensor, 3>;

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_TENSOR_H_
