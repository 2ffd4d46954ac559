// A function of nested transforms and control flow, as data that either side of the test can run.
#ifndef ISOTRACE_TESTS_NESTING_NESTING_H_
#define ISOTRACE_TESTS_NESTING_NESTING_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace isotrace::nesting {

// A position on the stack of values: the parameters and results of the enclosing bodies so far, and
// then those of this one. A body closes over whatever it uses from below its own parameters.
using Value = size_t;

// The most derivatives that may enclose a step.
inline constexpr int kMaxOrder = 3;
// A predicate on data is whether a tensor's sum exceeds this. One on a size compares it with 2.
inline constexpr double kThreshold = 0.137;

// `of.size(dim) / divisor + offset`, or the offset alone.
struct Size {
  std::optional<Value> of;
  int64_t dim = 0;
  int64_t divisor = 1;
  int64_t offset = 0;
};

// The comments give a step's `inputs`; its `numbers`; its `sizes`.
enum class Kind : uint8_t {
  kTanh,
  kSin,
  kAdd,
  kSub,
  kMul,
  kDivideBySize,  // x; ; the divisor
  kOnes,          // like, for its dtype; ; the shape
  kSum,           // x; dim, keepdim
  kAmax,          // x; dim, keepdim
  kSoftmax,       // x; dim
  kCumsum,        // x; dim
  kMatmul,
  kTranspose,  // x; two dims
  kUnsqueeze,  // x; dim
  kReshape,    // x; ; the shape
  kExpand,     // x; ; the shape
  kSlice,      // x; dim, step; start, and perhaps end
  kNarrow,     // x; dim; start, length
  kCat,        // parts; dim

  // The rest have bodies.
  kTrace,        // arguments; the TraceMode. The program is then called.
  kUnusedTrace,  // The same, but the program is dropped and there is no result.
  kJit,          // arguments; whether it is dynamic
  kGrad,         // arguments; how many of the first are not differentiated, enclosing derivatives
  kJvp,          // arguments and then tangents; enclosing derivatives. Gives values, then tangents.
  kVmap,         // two arguments; the axis of each or -1 if it is shared, the axis of the results
  kCond,         // what the predicate sums, then operands; ; or else the size that it compares
  kScan,         // carries and then scanned tensors; the number of carries, reverse
  kWhile,        // carries. It takes two steps if the predicate holds of the first, or else one.
};

struct Body;

struct Step {
  Kind kind;
  std::vector<Value> inputs;
  std::vector<int64_t> numbers;
  std::vector<Size> sizes;
  std::vector<Body> bodies;
  size_t results = 1;
};

struct Body {
  size_t parameters = 0;
  std::vector<Step> steps;
  std::vector<Value> results;
};

std::string ToString(const Body& body);

}  // namespace isotrace::nesting

#endif  // ISOTRACE_TESTS_NESTING_NESTING_H_
