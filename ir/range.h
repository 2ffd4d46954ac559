// Closed integer intervals, and arithmetic that bounds the result of each size operation.
#ifndef ISOTRACE_IR_RANGE_H_
#define ISOTRACE_IR_RANGE_H_

#include <cstdint>
#include <limits>
#include <string>

#include "isotrace/ir/printable.h"

namespace isotrace {

// The default is the range of a tensor's size.
struct Range {
  static constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();

  int64_t min = 0;
  int64_t max = kInfinity;

  static constexpr Range All() { return {-kInfinity, kInfinity}; }
  static constexpr Range Exactly(int64_t value) { return {value, value}; }

  bool Contains(int64_t value) const { return min <= value && value <= max; }
  bool empty() const { return min > max; }
  // "[1, 512]" or "[0, inf]".
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Range);

  friend bool operator==(const Range&, const Range&) = default;
};

namespace internal {

// Python's integer division and remainder. `b` is not 0, and the quotient fits.
constexpr int64_t FloorQuotient(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
constexpr int64_t FloorRemainder(int64_t a, int64_t b) {
  const int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Range Intersect(Range a, Range b);
Range AddRanges(Range a, Range b);
Range MultiplyRanges(Range a, Range b);
Range FloorDivRanges(Range a, Range b);
Range ModRanges(Range a, Range b);

}  // namespace internal
}  // namespace isotrace

#endif  // ISOTRACE_IR_RANGE_H_
