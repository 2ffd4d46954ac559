#include "isotrace/runtime/execute/bounded_cache.h"

#include <bit>

namespace isotrace::runtime {

void AppendToKey(const Scalar& number, CacheKey& key) {
  key.push_back(static_cast<int64_t>(number.dtype()));
  key.push_back(IsFloating(number.dtype()) ? std::bit_cast<int64_t>(number.ToDouble())
                                           : number.integer().value());
}

void AppendToKey(const Shape& shape, CacheKey& key) {
  key.push_back(std::ssize(shape));
  for (const SymInt& size : shape) key.push_back(size.value());
}

void AppendToKey(const Type& type, CacheKey& key) {
  if (type.is_tensor()) {
    key.push_back(static_cast<int64_t>(type.dtype()));
    AppendToKey(type.shape(), key);
  } else if (type.is_number()) {
    key.push_back(-1);
    AppendToKey(type.number(), key);
  } else {
    key.push_back(-2);
  }
}

}  // namespace isotrace::runtime
