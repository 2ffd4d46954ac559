#include "isotrace/tracer/tensor.h"

#include <malloc.h>
#include <sys/mman.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "absl/base/no_destructor.h"
#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace {
namespace {

using internal::TensorImpl;

constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Aligning by hand is several times quicker than aligned_alloc for the small blocks of eager code.
std::shared_ptr<void> AllocateAligned(size_t bytes, const Type& type) {
  internal::MemoryCharge charge(bytes);
#ifdef __SANITIZE_ADDRESS__
  // Spare bytes would hide an overrun.
  size_t space = bytes;
  void* block = memalign(kAlignment, space);
#else
  size_t space = bytes + kAlignment;
  void* block = std::malloc(space);
#endif
  if (block == nullptr) {
    FailWith(absl::StatusCode::kResourceExhausted, "cannot allocate ", bytes, " bytes for ", type);
  }
  void* aligned = block;
  std::align(kAlignment, bytes, aligned, space);
  if (bytes >= 2 * kHugePage) {
    // Only advice, so a refusal changes nothing but the speed.
    void* pages = aligned;
    space = bytes;
    std::align(kHugePage, kHugePage, pages, space);
    madvise(pages, space / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return {aligned, [block, charge = std::move(charge)](void* /*aligned*/) { std::free(block); }};
}

double HalfToDouble(uint16_t bits) {
  const int exponent = (bits >> 10) & 31, fraction = bits & 1023;
  double magnitude =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31)
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
  return (bits >> 15) != 0 ? -magnitude : magnitude;
}

}  // namespace

const Type& Tensor::NoType() {
  static const absl::NoDestructor<Type> none;
  return *none;
}

Tensor Tensor::Uninitialized(Type type) {
  auto impl = std::make_shared<TensorImpl>();
  impl->storage = AllocateAligned(ByteCount(type), type);
  impl->owns_storage = true;
  impl->type = std::move(type);
  return Tensor(std::move(impl));
}

Tensor Tensor::ForValues(DType dtype, const Shape& shape, size_t count) {
  // The number of values is fixed, so a symbolic size is too, under a guard.
  Shape sizes;
  for (const SymInt& size : shape) sizes.push_back(size.value());
  Type type(dtype, std::move(sizes));
  if (ByteCount(type) != count * ByteSize(dtype))
    Fail(count, " values do not fill the shape ", shape);
  return Uninitialized(std::move(type));
}

Tensor Tensor::FromMemory(DType dtype, Shape shape, std::shared_ptr<const void> data) {
  Type type(dtype, std::move(shape));
  if (ByteCount(type) == 0) return Uninitialized(std::move(type));
  if (data == nullptr || std::bit_cast<uintptr_t>(data.get()) % ByteSize(RealDType(dtype)) != 0) {
    Fail("the memory for ", type, " is null or not aligned to its elements");
  }
  return Tensor(std::make_shared<TensorImpl>(
      TensorImpl{std::move(type), std::const_pointer_cast<void>(std::move(data))}));
}

Tensor Tensor::Borrow(DType dtype, Shape shape, const void* data) {
  return FromMemory(dtype, std::move(shape), {std::shared_ptr<const void>(), data});
}

Tensor Tensor::Fake(DType dtype, Shape shape) {
  for (const SymInt& size : shape) {
    if (size.is_constant() && size < 0) Fail("the shape ", shape, " has a negative size");
  }
  return Tensor(std::make_shared<TensorImpl>(TensorImpl{Type(dtype, std::move(shape))}));
}

Tensor Tensor::Number(Scalar value) {
  auto impl = std::make_shared<TensorImpl>();
  if (value.dtype() == DType::kFloat64) {
    impl->storage = std::make_shared<double>(value.ToDouble());
  } else if (value.dtype() == DType::kBool) {
    impl->storage = std::make_shared<bool>(!value.integer().Is(0));
  } else if (value.is_constant()) {
    impl->storage = std::make_shared<int64_t>(value.integer().value());
  }
  impl->type = Type::Number(std::move(value));
  return Tensor(std::move(impl));
}

const Tensor& Tensor::Peek() const {
  static const absl::NoDestructor<Tensor> undefined;
  const Tensor* tensor = this;
  while (tensor->handle() != nullptr) {
    if (tensor->handle()->level->kind == Level::Kind::kOpaque) return *undefined;
    tensor = &tensor->handle()->inner;
  }
  return tensor->defined() && tensor->impl_->storage != nullptr ? *tensor : *undefined;
}

const void* Tensor::data() const {
  if (!defined() || handle() == nullptr) return defined() ? mutable_data() : nullptr;
  const Tensor& plain = Peek();
  return plain.defined() ? plain.mutable_data() : nullptr;
}

Scalar Tensor::ElementAt(int64_t index) const {
  const void* first = data();
  switch (dtype()) {
    case DType::kBool:
      return static_cast<const uint8_t*>(first)[index] != 0;
    case DType::kUInt8:
      return static_cast<const uint8_t*>(first)[index];
    case DType::kInt8:
      return static_cast<const int8_t*>(first)[index];
    case DType::kInt16:
      return static_cast<const int16_t*>(first)[index];
    case DType::kInt32:
      return static_cast<const int32_t*>(first)[index];
    case DType::kInt64:
      return static_cast<const int64_t*>(first)[index];
    case DType::kFloat16:
      return HalfToDouble(static_cast<const uint16_t*>(first)[index]);
    case DType::kBFloat16:
      return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(first)[index]} << 16);
    case DType::kFloat32:
      return static_cast<const float*>(first)[index];
    case DType::kFloat64:
      return static_cast<const double*>(first)[index];
    case DType::kUInt16:
      return static_cast<const uint16_t*>(first)[index];
    case DType::kUInt32:
      return static_cast<const uint32_t*>(first)[index];
    case DType::kUInt64:
      return static_cast<const uint64_t*>(first)[index];
    default:
      if (IsComplex(dtype()))
        Fail("no plain number holds an element of ", type(), "; use ToVector");
      return Float8Format::Of(dtype()).ValueOf(static_cast<const uint8_t*>(first)[index]);
  }
}

Tensor Tensor::WithType(Type type) const {
  const Tensor& plain = Peek();
  if (!plain.defined() || ByteCount(type) > ByteCount(plain.type())) {
    Fail("the memory of ", this->type(), " cannot hold ", type);
  }
  return Tensor(std::make_shared<TensorImpl>(
      TensorImpl{std::move(type), plain.impl_->storage, plain.impl_->owns_storage}));
}

bool Tensor::IsSoleOwner() const {
  if (impl_.use_count() != 1 || !impl_->owns_storage || impl_->storage.use_count() != 1)
    return false;
  // use_count() orders nothing. Dropping a copy does, so the reads of the last other owner, which
  // may be another thread, come before the caller's writes.
  const std::shared_ptr<const TensorImpl> copy = impl_;
  return std::shared_ptr<void>(copy->storage) != nullptr;
}

bool Tensor::IsBorrowed() const { return has_data() && Peek().impl_->storage.use_count() == 0; }

const Tensor& Tensor::Readable() const {
  if (!defined()) Fail("cannot read an undefined tensor");
  internal::CheckReadable(*this);
  if (!has_data()) Fail("cannot read ", type(), ": it is a fake tensor, with a shape and no data");
  return Peek();
}

Tensor Tensor::Read(DType dtype) const {
  const Tensor& plain = Readable();
  if (dtype != plain.dtype()) Fail("cannot read ", type(), " as ", dtype, "; convert it with to()");
  return plain;
}

Scalar Tensor::ReadItem() const {
  const Tensor& plain = Readable();
  if (!plain.numel().Is(1))
    Fail("item() needs exactly one element, but the tensor is ", plain.type());
  return plain.ElementAt(0);
}

}  // namespace isotrace
