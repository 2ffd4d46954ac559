// A parameter that takes one integer or several.
#ifndef ISOTRACE_TRACER_OPS_DIM_LIST_H_
#define ISOTRACE_TRACER_OPS_DIM_LIST_H_

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "isotrace/ir/type.h"

namespace isotrace {

// Lets `sum(x, 1)`, `sum(x, {0, 1})` and `sum(x, {})` be one function. Overloads would take `{}`
// for 0.
class DimList : public Dims {
 public:
  DimList() = default;
  DimList(int64_t dim) : Dims{dim} {}
  DimList(std::initializer_list<int64_t> dims) : Dims(dims) {}
  DimList(Dims dims) : Dims(std::move(dims)) {}
  DimList(const std::vector<int64_t>& dims) : Dims(dims.begin(), dims.end()) {}
};

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_DIM_LIST_H_
