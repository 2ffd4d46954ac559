#include "isotrace/formats/dlpack.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "dlpack/dlpack.h"
#include "isotrace/formats/io/stored_tensor.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/level.h"

#if !defined(DLPACK_MAJOR_VERSION)
#error "isotrace needs DLPack 1.0 or later."
#endif

namespace isotrace {
namespace {

using formats::Layout;

constexpr std::pair<DType, uint8_t> kCodes[] = {
    {DType::kBool, kDLBool},
    {DType::kUInt8, kDLUInt},
    {DType::kInt8, kDLInt},
    {DType::kInt16, kDLInt},
    {DType::kInt32, kDLInt},
    {DType::kInt64, kDLInt},
    {DType::kFloat16, kDLFloat},
    {DType::kBFloat16, kDLBfloat},
    {DType::kFloat32, kDLFloat},
    {DType::kFloat64, kDLFloat},
    {DType::kUInt16, kDLUInt},
    {DType::kUInt32, kDLUInt},
    {DType::kUInt64, kDLUInt},
    {DType::kComplex32, kDLComplex},
    {DType::kComplex64, kDLComplex},
    {DType::kComplex128, kDLComplex},
    // By number, since DLPack 1.0 has no names for them.
    {DType::kFloat8E4M3FN, 10},
    {DType::kFloat8E4M3FNUZ, 11},
    {DType::kFloat8E5M2, 12},
    {DType::kFloat8E5M2FNUZ, 13},
    {DType::kFloat8E8M0FNU, 14},
};

DType FromDataType(DLDataType type) {
  if (type.lanes != 1) {
    Fail("DLPack elements of ", type.lanes, " lanes are unsupported; make the lanes a dimension");
  }
  for (const auto& [dtype, code] : kCodes) {
    if (code == type.code && 8 * ByteSize(dtype) == type.bits) return dtype;
  }
  Fail("the DLPack dtype with code ", int{type.code}, " and ", int{type.bits},
       " bits is unsupported");
}

DLDataType ToDataType(DType dtype) {
  const auto* row = std::ranges::find(kCodes, dtype, [](auto& entry) { return entry.first; });
  return {row->second, static_cast<uint8_t>(8 * ByteSize(dtype)), 1};
}

// No allocation spans more, and so no address that is computed from the strides overflows.
void CheckSpan(const Layout& layout, DType dtype) {
  const absl::Status status = Catch([&] {
    SymInt span = 0;
    for (size_t dim = 0; dim < layout.sizes.size(); ++dim) {
      const SymInt reach = SymInt(layout.sizes[dim] - 1) * layout.strides[dim];
      span += sym_max(reach, -reach) * ByteSize(dtype);
    }
    limits::kTensorBytes.Check(span.value());
  });
  if (!status.ok()) FailWith(status.code(), "the DLPack strides reach too far: ", status.message());
}

Tensor Read(const DLTensor& source, const std::shared_ptr<const void>& owner) {
  if (source.device.device_type != kDLCPU) {
    Fail("the DLPack tensor is on a device of type ", static_cast<int>(source.device.device_type),
         "; move it to the CPU");
  }
  const DType dtype = FromDataType(source.dtype);
  if (source.ndim < 0 || (source.ndim > 0 && source.shape == nullptr)) {
    Fail("the DLPack tensor has no valid shape");
  }
  limits::kRank.Check(source.ndim);
  const Type type(dtype, Shape(source.shape, source.shape + source.ndim));
  if (ByteCount(type) == 0) return Tensor::Uninitialized(type);
  if (source.data == nullptr) Fail("the DLPack tensor is ", type, ", but has no data");
  limits::kTensorBytes.Check(source.byte_offset);

  // Before DLPack 1.2, null strides stood for row-major order.
  Layout layout = Layout::RowMajor({source.shape, source.shape + source.ndim});
  if (source.strides != nullptr) std::copy_n(source.strides, source.ndim, layout.strides.begin());
  CheckSpan(layout, dtype);
  const char* const first = static_cast<const char*>(source.data) + source.byte_offset;
  return formats::ShareOrCopy("the DLPack tensor", type, layout, {owner, first});
}

template <typename Managed>
Tensor Import(Managed* managed) {
  // It is empty until nothing can fail, so that an error leaves the tensor with the caller.
  const auto release = [](Managed* taken) {
    if (taken->deleter != nullptr) taken->deleter(taken);
  };
  const auto owner = std::make_shared<std::unique_ptr<Managed, decltype(release)>>();
  Tensor tensor = Read(managed->dl_tensor, owner);
  owner->reset(managed);
  return tensor;
}

template <typename Managed>
Managed* Export(const Tensor& given) {
  struct Context {
    Managed managed;
    Tensor tensor;
    Layout layout;
  };
  const Tensor& tensor = given.has_data() ? Revive(given) : given;
  formats::RequirePlainData("the tensor", tensor, "export");
  Dims sizes;
  for (const SymInt& size : tensor.shape()) sizes.push_back(size.value());
  const DLTensor description = {.data = tensor.numel().Is(0) ? nullptr : tensor.mutable_data(),
                                .device = {kDLCPU, 0},
                                .ndim = static_cast<int32_t>(tensor.dim()),
                                .dtype = ToDataType(tensor.dtype())};
  auto* const context = new Context{{}, tensor, Layout::RowMajor(std::move(sizes))};
  Managed& managed = context->managed;
  managed.dl_tensor = description;
  managed.dl_tensor.shape = context->layout.sizes.data();
  managed.dl_tensor.strides = context->layout.strides.data();
  managed.manager_ctx = context;
  managed.deleter = [](Managed* self) { delete static_cast<Context*>(self->manager_ctx); };
  return &managed;
}

}  // namespace

absl::StatusOr<Tensor> FromDLPack(DLManagedTensorVersioned* managed) {
  return Catch([&] {
    if (managed == nullptr) Fail("the DLPack tensor is null");
    // Under another major version, no field but the deleter may be used.
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      FailWith(absl::StatusCode::kUnimplemented, "version ", managed->version.major, ".",
               managed->version.minor, " of DLPack is unsupported: isotrace reads ",
               DLPACK_MAJOR_VERSION, ".x");
    }
    return Import(managed);
  });
}

absl::StatusOr<Tensor> FromDLPack(DLManagedTensor* managed) {
  return Catch([&] {
    if (managed == nullptr) Fail("the DLPack tensor is null");
    return Import(managed);
  });
}

absl::StatusOr<DLManagedTensorVersioned*> ToDLPack(const Tensor& tensor) {
  return Catch([&] {
    auto* const managed = Export<DLManagedTensorVersioned>(tensor);
    managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    return managed;
  });
}

absl::StatusOr<DLManagedTensor*> ToUnversionedDLPack(const Tensor& tensor) {
  return Catch([&] { return Export<DLManagedTensor>(tensor); });
}

}  // namespace isotrace
