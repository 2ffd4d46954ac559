// Reads and writes elements of any dtype as one of two wide types: double for a floating dtype, and
// int64_t for the others. Kernels are thus written once or twice, and not ten times.
#ifndef ISOTRACE_KERNELS_REFERENCE_ELEMENTS_H_
#define ISOTRACE_KERNELS_REFERENCE_ELEMENTS_H_

#include <cmath>
#include <cstdint>
#include <vector>

#include "isotrace/kernels/core/buffer.h"

namespace isotrace::reference {

// Both convert as ATen's `to` does. An integer wraps around, and a real is truncated first; NaN and
// a real beyond int64 count as the least int64.
template <typename Wide>
Wide Load(const Buffer& buffer, int64_t index);
template <typename Wide>
void Store(Wide value, const Buffer& buffer, int64_t index);

// Copies one element, and converts it if the dtypes differ.
void CopyElement(const Buffer& from, int64_t from_index, const Buffer& to, int64_t to_index);

template <typename Wide>
std::vector<Wide> LoadAll(const Buffer& buffer);
template <typename Wide>
void StoreAll(const std::vector<Wide>& values, const Buffer& buffer);

// Integer arithmetic is unsigned inside, where overflow is defined.
inline double Add(double a, double b) { return a + b; }
inline double Subtract(double a, double b) { return a - b; }
inline double Multiply(double a, double b) { return a * b; }
inline int64_t Add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t Subtract(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
inline int64_t Multiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// NaN wins.
template <typename Wide>
Wide Maximum(Wide a, Wide b) {
  return a >= b || std::isnan(a) ? a : b;
}
template <typename Wide>
Wide Minimum(Wide a, Wide b) {
  return a <= b || std::isnan(a) ? a : b;
}

// Calls `body` with a zero of the wide type of `dtype`.
template <typename Body>
void WithWideType(DType dtype, Body body) {
  if (IsFloating(dtype)) {
    body(0.0);
  } else {
    body(int64_t{0});
  }
}

}  // namespace isotrace::reference

#endif  // ISOTRACE_KERNELS_REFERENCE_ELEMENTS_H_
