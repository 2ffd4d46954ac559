#include "isotrace/distributed/transport.h"

#include <cmath>

namespace isotrace::distributed {
namespace {

Transport* (*opener)() = nullptr;

template <typename T, typename Combine>
void Fold(const T* __restrict parts, int64_t count, size_t size, T* __restrict result,
          Combine combine) {
  for (size_t i = 0; i < size; ++i) result[i] = combine(parts[i], parts[size + i]);
  for (int64_t part = 2; part < count; ++part) {
    for (size_t i = 0; i < size; ++i) result[i] = combine(result[i], parts[part * size + i]);
  }
}

// Sums and products of integers are taken in `Wrapping`.
template <typename T, typename Wrapping = T>
void Reduce(std::string_view reduce, const void* parts, int64_t count, size_t bytes, void* out) {
  const size_t size = bytes / sizeof(T);
  auto* const result = static_cast<T*>(out);
  const auto fold = [&](auto combine) {
    Fold(static_cast<const T*>(parts), count, size, result, combine);
  };
  // A NaN wins, as in `maximum`.
  if (reduce == "max") return fold([](T a, T b) { return a > b || std::isnan(a) ? a : b; });
  if (reduce == "min") return fold([](T a, T b) { return a < b || std::isnan(a) ? a : b; });
  if (reduce == "prod") return fold([](Wrapping a, Wrapping b) { return static_cast<T>(a * b); });
  fold([](Wrapping a, Wrapping b) { return static_cast<T>(a + b); });
  if (reduce != "mean") return;
  for (size_t i = 0; i < size; ++i) result[i] /= static_cast<T>(count);
}

}  // namespace

Transport* Transport::Current() { return opener == nullptr ? nullptr : opener(); }

bool Transport::Register(Transport* (*open)()) {
  opener = open;
  return true;
}

void ReduceParts(std::string_view reduce, DType dtype, const void* parts, int64_t count,
                 size_t part_bytes, void* result) {
  (dtype == DType::kFloat32 ? Reduce<float>
   : dtype == DType::kFloat64
       ? Reduce<double>
       : Reduce<int64_t, uint64_t>)(reduce, parts, count, part_bytes, result);
}

}  // namespace isotrace::distributed
