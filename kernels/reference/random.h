// The scalar functions behind `fold_in` and `uniform`, which every kernel of theirs must share.
#ifndef ISOTRACE_KERNELS_REFERENCE_RANDOM_H_
#define ISOTRACE_KERNELS_REFERENCE_RANDOM_H_

#include <array>
#include <cstdint>

#include "isotrace/ir/dtype.h"

namespace isotrace::reference {

struct MixRound {
  int shift;
  uint64_t factor;
};
inline constexpr std::array<MixRound, 2> kMixRounds = {
    {{30, 0xbf58476d1ce4e5b9}, {27, 0x94d049bb133111eb}}};
inline constexpr int kLastShift = 31;
inline constexpr uint64_t kGoldenStep = 0x9e3779b97f4a7c15;
inline constexpr int64_t kFoldSalt = 0x243f6a8885a308d3;

// SplitMix64's finaliser: a bijection in which each input bit flips half of the output bits.
constexpr uint64_t MixBits(uint64_t bits) {
  for (const auto& [shift, factor] : kMixRounds) bits = (bits ^ (bits >> shift)) * factor;
  return bits ^ (bits >> kLastShift);
}

// Output `index` of SplitMix64. The key is mixed first, so that related keys give unrelated
// streams.
constexpr uint64_t RandomBits(int64_t key, int64_t index) {
  const uint64_t steps = static_cast<uint64_t>(index) + 1;
  return MixBits(MixBits(static_cast<uint64_t>(key)) + steps * kGoldenStep);
}

// Distinct `data` give distinct keys. The salt keeps them apart from the numbers drawn from `key`.
constexpr int64_t FoldIn(int64_t key, int64_t data) {
  return static_cast<int64_t>(RandomBits(key ^ kFoldSalt, data));
}

// No more than the floating `dtype` holds, so that a fraction of that many never rounds to 1.
constexpr int UniformBits(DType dtype) {
  return dtype == DType::kFloat64   ? 53
         : dtype == DType::kFloat32 ? 24
         : dtype == DType::kFloat16 ? 11
                                    : 8;
}

// A number in [0, 1).
constexpr double Uniform(int64_t key, int64_t index, DType dtype) {
  const int bits = UniformBits(dtype);
  const auto numerator = static_cast<int64_t>(RandomBits(key, index) >> (64 - bits));
  return static_cast<double>(numerator) / static_cast<double>(int64_t{1} << bits);
}

}  // namespace isotrace::reference

#endif  // ISOTRACE_KERNELS_REFERENCE_RANDOM_H_
