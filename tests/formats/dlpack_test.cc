#include "isotrace/formats/dlpack.h"

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "dlpack/dlpack.h"
#include "gtest/gtest.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace {
namespace {

// Another library's tensor, over the floats from 0 to 5.
template <typename Managed = DLManagedTensorVersioned>
struct Producer {
  explicit Producer(std::vector<int64_t> sizes = {2, 3}, std::vector<int64_t> steps = {},
                    uint64_t first = 0)
      : shape(std::move(sizes)), strides(std::move(steps)) {
    managed.dl_tensor = {.data = values.data(),
                         .device = {kDLCPU, 0},
                         .ndim = static_cast<int32_t>(shape.size()),
                         .dtype = {kDLFloat, 32, 1},
                         .shape = shape.data(),
                         .strides = strides.empty() ? nullptr : strides.data(),
                         .byte_offset = first * sizeof(float)};
    managed.manager_ctx = &deletions;
    managed.deleter = [](Managed* self) { ++*static_cast<int*>(self->manager_ctx); };
    if constexpr (requires { managed.version; }) managed.version = {1, 0};
  }

  std::vector<float> values = {0, 1, 2, 3, 4, 5};
  std::vector<int64_t> shape, strides;
  int deletions = 0;
  Managed managed = {};
};

template <typename Managed>
void ExpectShared(const std::vector<int64_t>& shape, const std::vector<int64_t>& strides,
                  uint64_t first, const std::vector<float>& expected) {
  Producer<Managed> producer(shape, strides, first);
  Tensor tensor = ValueOrThrow(FromDLPack(&producer.managed));
  EXPECT_TRUE(Near(tensor, Floats(expected, shape), 0));
  EXPECT_EQ(tensor.data(), &producer.values[first]);
  EXPECT_FALSE(tensor.IsSoleOwner() || tensor.IsBorrowed());
  Tensor view = std::exchange(tensor, {}).WithType(Type(DType::kFloat32, {1}));
  EXPECT_EQ(producer.deletions, 0);
  view = {};
  EXPECT_EQ(producer.deletions, 1);
}

TEST(DLPack, SharesRowMajorMemoryUntilItsLastUse) {
  ExpectShared<DLManagedTensor>({2, 3}, {}, 0, {0, 1, 2, 3, 4, 5});
  ExpectShared<DLManagedTensorVersioned>({2, 2}, {2, 1}, 1, {1, 2, 3, 4});
  ExpectShared<DLManagedTensorVersioned>({1, 2, 1}, {-9, 1, 0}, 0, {0, 1});
  ExpectShared<DLManagedTensorVersioned>({}, {}, 5, {5});
}

TEST(DLPack, CopiesOtherLayoutsAndLetsGoAtOnce) {
  const auto expect = [](const std::vector<int64_t>& shape, const std::vector<int64_t>& strides,
                         uint64_t first, const std::vector<float>& expected) {
    Producer producer(shape, strides, first);
    {
      const Tensor tensor = ValueOrThrow(FromDLPack(&producer.managed));
      EXPECT_EQ(producer.deletions, 1);
      EXPECT_TRUE(Near(tensor, Floats(expected, shape), 0));
    }
    EXPECT_EQ(producer.deletions, 1);
  };
  expect({3, 2}, {1, 3}, 0, {0, 3, 1, 4, 2, 5});
  expect({2, 3}, {-3, -1}, 5, {5, 4, 3, 2, 1, 0});
  expect({2, 2}, {-3, 1}, 3, {3, 4, 0, 1});
  expect({2, 2}, {0, 2}, 1, {1, 3, 1, 3});
  expect({0, 2}, {7, 7}, 0, {});
}

TEST(DLPack, CopiesMisalignedMemoryAndNeedsNoDeleter) {
  alignas(2) uint8_t bytes[] = {0, 1, 0, 2, 0};
  Producer producer({2});
  producer.managed.deleter = nullptr;
  producer.managed.dl_tensor.data = bytes;
  producer.managed.dl_tensor.byte_offset = 1;
  producer.managed.dl_tensor.dtype = {kDLInt, 16, 1};
  EXPECT_EQ(ValueOrThrow(FromDLPack(&producer.managed)).ToVector<int16_t>(),
            (std::vector<int16_t>{1, 2}));
}

TEST(DLPack, AnErrorLeavesTheTensorWithTheCaller) {
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  const std::pair<std::function<void(DLTensor&)>, std::string> cases[] = {
      {[](DLTensor& t) { t.device.device_type = kDLCUDA; }, "move it to the CPU"},
      {[](DLTensor& t) { t.dtype.lanes = 4; }, "4 lanes"},
      {[](DLTensor& t) { t.dtype.code = kDLBfloat; }, "code 4 and 32 bits"},
      {[](DLTensor& t) { t.dtype = {kDLBool, 8, 1}, t.byte_offset = 4; }, "other than 0 and 1"},
      {[](DLTensor& t) { t.ndim = -1; }, "no valid shape"},
      {[](DLTensor& t) { t.ndim = 65; }, "too many dimensions"},
      {[](DLTensor& t) { t.shape = nullptr; }, "no valid shape"},
      {[](DLTensor& t) { t.shape[0] = -2; }, "negative size"},
      {[](DLTensor& t) { t.shape[0] = int64_t{1} << 62; }, "too many bytes"},
      {[](DLTensor& t) { t.strides[0] = kLeast; }, "reach too far"},
      {[](DLTensor& t) { t.strides[0] = int64_t{1} << 50; }, "reach too far"},
      {[](DLTensor& t) { t.byte_offset = UINT64_MAX; }, "too many bytes"},
      {[](DLTensor& t) { t.data = nullptr; }, "has no data"},
  };
  for (const auto& [spoil, expected] : cases) {
    Producer producer({2, 3}, {3, 1});
    spoil(producer.managed.dl_tensor);
    EXPECT_ERROR(FromDLPack(&producer.managed), expected);
    EXPECT_EQ(producer.deletions, 0) << expected;
  }
  Producer newer;
  newer.managed.version = {2, 1};
  EXPECT_ERROR(FromDLPack(&newer.managed), "version 2.1");
  EXPECT_EQ(newer.deletions, 0);
  EXPECT_ERROR(FromDLPack(static_cast<DLManagedTensor*>(nullptr)), "null");
  EXPECT_ERROR(FromDLPack(static_cast<DLManagedTensorVersioned*>(nullptr)), "null");
}

TEST(DLPack, ExportsReadOnlyMemoryUntilTheDeleterRuns) {
  const Tensor tensor = Sample({2, 3});
  DLManagedTensorVersioned* const managed = ValueOrThrow(ToDLPack(tensor));
  const DLTensor& t = managed->dl_tensor;
  EXPECT_EQ(managed->version.major, 1);
  EXPECT_EQ(managed->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_EQ(t.data, tensor.data());
  EXPECT_EQ(std::vector(t.shape, t.shape + t.ndim), (std::vector<int64_t>{2, 3}));
  EXPECT_EQ(std::vector(t.strides, t.strides + t.ndim), (std::vector<int64_t>{3, 1}));
  EXPECT_FALSE(tensor.IsSoleOwner());
  managed->deleter(managed);
  EXPECT_TRUE(tensor.IsSoleOwner());

  DLManagedTensor* const empty = ValueOrThrow(ToUnversionedDLPack(Sample({0, 2})));
  EXPECT_EQ(empty->dl_tensor.data, nullptr);
  EXPECT_EQ(ValueOrThrow(FromDLPack(empty)).type().ToString(), "f32[0, 2]");
}

TEST(DLPack, RoundTripsEveryDType) {
  const DLDataTypeCode codes[] = {kDLBool, kDLUInt,  kDLInt,    kDLInt,   kDLInt,
                                  kDLInt,  kDLFloat, kDLBfloat, kDLFloat, kDLFloat};
  const int64_t zero = 0;
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    const Tensor tensor = Tensor::Borrow(static_cast<DType>(i), {}, &zero);
    DLManagedTensorVersioned* const managed = ValueOrThrow(ToDLPack(tensor));
    EXPECT_EQ(managed->dl_tensor.dtype.code, codes[i]);
    const Tensor back = ValueOrThrow(FromDLPack(managed));
    EXPECT_TRUE(back.type().Is(tensor.type()));
    EXPECT_EQ(back.data(), &zero);
  }
}

TEST(DLPack, ExportsOnlyPlainData) {
  EXPECT_ERROR(ToDLPack(Tensor()), "no data to export");
  EXPECT_ERROR(ToUnversionedDLPack(Tensor::Fake(DType::kFloat32, {1})), "no data to export");
  EXPECT_ERROR(Trace([](const Tensor& x) { ValueOrThrow(ToDLPack(x)); }, Sample({1})),
               "belongs to a trace");
}

}  // namespace
}  // namespace isotrace
