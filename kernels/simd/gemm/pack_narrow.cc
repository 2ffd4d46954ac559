// Writes the format of narrow.h.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "hwy/base.h"
#include "isotrace/kernels/simd/gemm/narrow.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

constexpr float kLargestInteger = 127;

// One column of a group, as the bits of its elements.
using Column = std::array<uint32_t, kGroupRows>;

template <typename Bits>
Column ReadColumn(const ColumnBlock& block, int64_t k, int64_t column, int64_t rows) {
  const Bits* data = static_cast<const Bits*>(block.data) + k * block.row + column * block.column;
  Column bits = {};
  for (int64_t i = 0; i < rows; ++i) std::memcpy(&bits[i], data + i * block.row, sizeof(Bits));
  return bits;
}

float Decode(uint32_t bits, DType dtype) {
  if (dtype != DType::kFloat16)
    return std::bit_cast<float>(dtype == DType::kBFloat16 ? bits << 16 : bits);
  return hwy::F32FromF16(hwy::BitCastScalar<hwy::float16_t>(static_cast<uint16_t>(bits)));
}

// The scale is rounded up to a bf16 first, so that no integer is out of range. An infinity or a NaN
// makes it NaN.
void Quantize(const Column& bits, DType dtype, int64_t column, int64_t width, std::byte* group) {
  std::array<float, kGroupRows> values;
  uint32_t largest = 0;
  for (int64_t i = 0; i < kGroupRows; ++i) {
    values[i] = Decode(bits[i], dtype);
    largest = std::max(largest, std::bit_cast<uint32_t>(std::abs(values[i])));
  }
  const float exact = std::bit_cast<float>(largest) / kLargestInteger;
  const bool is_finite = std::isfinite(exact);
  const uint32_t scale_bits =
      is_finite ? (std::bit_cast<uint32_t>(exact) + 0xffff) >> 16 : uint32_t{0x7fc0};
  reinterpret_cast<uint16_t*>(group)[column] = static_cast<uint16_t>(scale_bits);
  if (!is_finite || scale_bits == 0) return;
  const float scale = Decode(scale_bits, DType::kBFloat16);
  auto* integers = reinterpret_cast<int8_t*>(group + width * sizeof(uint16_t)) + column;
  for (int64_t i = 0; i < kGroupRows; ++i) {
    const float ratio = std::clamp(values[i] / scale, -kLargestInteger, kLargestInteger);
    integers[i * width] = static_cast<int8_t>(ratio + std::copysign(0.5F, ratio));
  }
}

void PackGroup(const NarrowMatrix& format, absl::Span<const ColumnBlock> blocks, int64_t k,
               int64_t first, std::byte* group) {
  std::memset(group, 0, format.group_bytes());
  const int64_t rows = std::min(kGroupRows, format.depth - k);
  // Of the block, relative to the panel.
  int64_t start = -first;
  for (const ColumnBlock& block : blocks) {
    const int64_t end = std::min(start + block.columns, format.width);
    for (int64_t j = std::max<int64_t>(start, 0); j < end; ++j) {
      const Column bits = block.dtype == DType::kFloat32
                              ? ReadColumn<float>(block, k, j - start, rows)
                              : ReadColumn<uint16_t>(block, k, j - start, rows);
      if (format.dtype == DType::kInt8) {
        Quantize(bits, block.dtype, j, format.width, group);
        continue;
      }
      for (int64_t i = 0; i < rows; ++i) {
        reinterpret_cast<uint16_t*>(group)[i * format.width + j] = static_cast<uint16_t>(bits[i]);
      }
    }
    start += block.columns;
  }
}

}  // namespace

void PackNarrow(const NarrowMatrix& format, absl::Span<const ColumnBlock> blocks,
                std::byte* packed) {
  BalancedFor(ThreadsFor(4 * static_cast<double>(format.bytes())),
              CeilDiv(format.columns, format.width), [&](int64_t panel, int /*share*/) {
                const int64_t first = panel * format.width;
                for (int64_t k = 0; k < format.depth; k += kGroupRows) {
                  PackGroup(format, blocks, k, first, packed + format.OffsetOf(k, first));
                }
              });
}

}  // namespace isotrace::kernels
