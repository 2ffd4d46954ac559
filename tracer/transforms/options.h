// The choices that transforms offer.
#ifndef ISOTRACE_TRACER_TRANSFORMS_OPTIONS_H_
#define ISOTRACE_TRACER_TRANSFORMS_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <vector>

namespace isotrace {

// The axis of an argument or a result that is the same for every example.
inline constexpr std::nullopt_t kShared = std::nullopt;

enum class Randomness : uint8_t {
  kDifferent,  // Each example draws its own random numbers.
  kSame,
};

struct VmapOptions {
  // A negative axis counts from the end. One axis alone serves every argument or result.
  using Axes = std::vector<std::optional<int64_t>>;

  // For each argument, the axis along which its tensors hold the examples.
  Axes in = {0};
  // The same for each element of a result that is a tuple, a list or a struct.
  Axes out = {0};
  Randomness randomness = Randomness::kDifferent;
};

// Reverse mode costs a pass for each element of the result, and forward mode for each of the
// argument. The passes run as one batch.
enum class Direction : uint8_t { kReverse, kForward };

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_TRANSFORMS_OPTIONS_H_
