// The vector routines of attention's softmax, which meets its keys a block at a time.
#ifndef ISOTRACE_KERNELS_SIMD_ATTENTION_ONLINE_SOFTMAX_H_
#define ISOTRACE_KERNELS_SIMD_ATTENTION_ONLINE_SOFTMAX_H_

#include <cstdint>

#include "isotrace/kernels/core/layout.h"

namespace isotrace::kernels {

// What a block of queries has gathered so far. Each lane is a query, so that no step has to combine
// the lanes of a vector. Every array has rows of `row` floats, which is whole vectors.
struct SoftmaxState {
  int64_t queries = 0;
  int64_t row = 0;
  float* largest = nullptr;
  float* total = nullptr;
  float* weighted = nullptr;  // [width, row]: the sum of the values times their weights.
  int64_t width = 0;
};

struct ScoreBlock {
  float* scores = nullptr;  // [keys, row]
  int64_t keys = 0;
  bool is_first = false;
  float scale = 1;
  StridedMatrix mask = {};  // [keys, queries], or null.
  bool mask_selects = false;
  // Query i sees the block's keys up to i plus this.
  int64_t reach = 0;
};

// A block of keys for one query, whose state has rows of one float.
struct LoneQuery {
  const float* query = nullptr;
  StridedMatrix keys = {};  // Dense rows.
  int64_t depth = 0;
};

struct SoftmaxRoutines {
  // Turns scores into weights relative to the largest score so far, and rescales the state to that.
  void (*weigh)(const ScoreBlock& block, const SoftmaxState& state);
  // The same for one query, with the keys in the lanes. It computes the scores too, and has room
  // for whole vectors of them. No key is beyond its reach.
  void (*weigh_lone)(const LoneQuery& lone, const ScoreBlock& block, const SoftmaxState& state);
  // Divides by the totals. A query with no weight at all gets `fully_masked_value`.
  void (*normalize)(const SoftmaxState& state, float fully_masked_value);
};

SoftmaxRoutines ChooseSoftmaxRoutines();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_ATTENTION_ONLINE_SOFTMAX_H_
