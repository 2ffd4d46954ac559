#include "isotrace/kernels/reference/elements.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace isotrace::reference {
namespace {

float FromBFloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// Rounds to nearest, and a tie to even.
uint16_t ToBFloat16(float value) {
  if (std::isnan(value)) return std::signbit(value) ? 0xffc0 : 0x7fc0;
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

int64_t ToInteger(int64_t value) { return value; }
int64_t ToInteger(double value) {
  return std::abs(value) < 0x1p63 ? static_cast<int64_t>(value)
                                  : std::numeric_limits<int64_t>::min();
}

// The data of a mapped file need not be aligned.
template <typename T>
T Read(const Buffer& buffer, int64_t index) {
  T value;
  std::memcpy(&value, buffer.as<char>() + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Write(T value, const Buffer& buffer, int64_t index) {
  std::memcpy(buffer.as<char>() + index * sizeof(T), &value, sizeof(T));
}

template <typename Wide>
Wide FromReal(double value) {
  if constexpr (std::is_integral_v<Wide>) {
    return ToInteger(value);
  } else {
    return value;
  }
}

}  // namespace

template <typename Wide>
Wide Load(const Buffer& buffer, int64_t index) {
  switch (buffer.dtype) {
    case DType::kBool:
      return Read<uint8_t>(buffer, index) != 0;
    case DType::kUInt8:
      return Read<uint8_t>(buffer, index);
    case DType::kInt8:
      return Read<int8_t>(buffer, index);
    case DType::kInt16:
      return Read<int16_t>(buffer, index);
    case DType::kInt32:
      return Read<int32_t>(buffer, index);
    case DType::kInt64:
      return static_cast<Wide>(Read<int64_t>(buffer, index));
    case DType::kFloat16:
      return FromReal<Wide>(Read<_Float16>(buffer, index));
    case DType::kBFloat16:
      return FromReal<Wide>(FromBFloat16(Read<uint16_t>(buffer, index)));
    case DType::kFloat32:
      return FromReal<Wide>(Read<float>(buffer, index));
    default:
      break;
  }
  return FromReal<Wide>(Read<double>(buffer, index));
}

// As in ATen, the two 16-bit types are reached by way of float.
template <typename Wide>
void Store(Wide value, const Buffer& buffer, int64_t index) {
  switch (buffer.dtype) {
    case DType::kBool:
      return Write<uint8_t>(value != 0, buffer, index);
    case DType::kUInt8:
    case DType::kInt8:
      return Write(static_cast<uint8_t>(ToInteger(value)), buffer, index);
    case DType::kInt16:
      return Write(static_cast<int16_t>(ToInteger(value)), buffer, index);
    case DType::kInt32:
      return Write(static_cast<int32_t>(ToInteger(value)), buffer, index);
    case DType::kInt64:
      return Write(ToInteger(value), buffer, index);
    case DType::kFloat16:
      return Write(static_cast<_Float16>(static_cast<float>(value)), buffer, index);
    case DType::kBFloat16:
      return Write(ToBFloat16(static_cast<float>(value)), buffer, index);
    case DType::kFloat32:
      return Write(static_cast<float>(value), buffer, index);
    default:
      return Write(static_cast<double>(value), buffer, index);
  }
}

void CopyElement(const Buffer& from, int64_t from_index, const Buffer& to, int64_t to_index) {
  WithWideType(from.dtype,
               [&]<typename Wide>(Wide) { Store(Load<Wide>(from, from_index), to, to_index); });
}

template <typename Wide>
std::vector<Wide> LoadAll(const Buffer& buffer) {
  std::vector<Wide> values(buffer.numel());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = Load<Wide>(buffer, i);
  return values;
}

template <typename Wide>
void StoreAll(const std::vector<Wide>& values, const Buffer& buffer) {
  for (int64_t i = 0; i < std::ssize(values); ++i) Store(values[i], buffer, i);
}

template double Load(const Buffer&, int64_t);
template int64_t Load(const Buffer&, int64_t);
template void Store(double, const Buffer&, int64_t);
template void Store(int64_t, const Buffer&, int64_t);
template std::vector<double> LoadAll(const Buffer&);
template std::vector<int64_t> LoadAll(const Buffer&);
template void StoreAll(const std::vector<double>&, const Buffer&);
template void StoreAll(const std::vector<int64_t>&, const Buffer&);

}  // namespace isotrace::reference
