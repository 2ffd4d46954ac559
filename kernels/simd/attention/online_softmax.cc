#include "isotrace/kernels/simd/attention/online_softmax.h"

#include <algorithm>
#include <limits>

#include "isotrace/kernels/core/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/attention/online_softmax.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// A weight below e^-87 is subnormal, which is slow to multiply, and is nothing beside the largest.
constexpr float kLeastExponent = -87;

// Scales and masks the scores of the vector of queries from `query` on, and returns their maximum.
// That may lose a NaN, which the sum of the weights does not.
HWY_INLINE Vec MaskScores(const ScoreBlock block, int64_t row, int64_t query, int64_t count,
                          Vec largest) {
  const Vec reach = hn::Iota(kTag, 0);
  for (int64_t key = 0; key < block.keys; ++key) {
    float* score = block.scores + key * row + query;
    Vec x = hn::Mul(hn::LoadU(kTag, score), Splat(block.scale));
    if (block.mask.data != nullptr) {
      const float* terms = block.mask.At(key, query).data;
      const Vec term = block.mask.column == 0 ? Splat(*terms) : LoadUpTo(terms, count);
      x = block.mask_selects ? hn::IfThenElse(hn::Lt(term, Splat(0)), term, x) : hn::Add(x, term);
    }
    if (const int64_t beyond = key - query - block.reach; beyond > 0) {
      x = hn::IfThenElse(hn::Lt(reach, Splat(static_cast<float>(beyond))), Splat(-kInfinity), x);
    }
    largest = hn::Max(largest, x);
    hn::StoreU(x, kTag, score);
  }
  return largest;
}

HWY_INLINE void ScaleWeighted(const SoftmaxState state, int64_t query, Vec factor) {
  for (int64_t i = 0; i < state.width; ++i) {
    float* sum = state.weighted + i * state.row + query;
    hn::StoreU(hn::Mul(hn::LoadU(kTag, sum), factor), kTag, sum);
  }
}

void Weigh(const ScoreBlock& block, const SoftmaxState& state) {
  const int64_t row = state.row;
  for (int64_t query = 0; query < row; query += kLanes) {
    const Vec before = block.is_first ? Splat(std::numeric_limits<float>::lowest())
                                      : hn::LoadU(kTag, state.largest + query);
    const Vec largest = MaskScores(block, row, query, state.queries - query, before);
    Vec total = Splat(0);
    float* score = block.scores + query;
    for (int64_t key = block.keys; key > 0; --key, score += row) {
      const Vec weight = ExpAbove(hn::Sub(hn::LoadU(kTag, score), largest), kLeastExponent);
      total = hn::Add(total, weight);
      hn::StoreU(weight, kTag, score);
    }
    if (!block.is_first) {
      const Vec decay = ExpAbove(hn::Sub(before, largest), kLeastExponent);
      total = hn::MulAdd(hn::LoadU(kTag, state.total + query), decay, total);
      ScaleWeighted(state, query, decay);
    }
    hn::StoreU(largest, kTag, state.largest + query);
    hn::StoreU(total, kTag, state.total + query);
  }
}

void WeighLone(const LoneQuery& lone, const ScoreBlock& block, const SoftmaxState& state) {
  const float before = block.is_first ? std::numeric_limits<float>::lowest() : *state.largest;
  float largest = before;
  for (int64_t key = 0; key < block.keys; ++key) {
    Vec sum = Splat(0);
    for (int64_t i = 0; i < lone.depth; i += kLanes) {
      sum = hn::MulAdd(LoadUpTo(lone.query + i, lone.depth - i),
                       LoadUpTo(lone.keys.At(key, i).data, lone.depth - i), sum);
    }
    float score = hn::ReduceSum(kTag, sum) * block.scale;
    if (block.mask.data != nullptr) {
      const float term = *block.mask.At(key, 0).data;
      score = block.mask_selects && term < 0 ? term : score + term;
    }
    largest = std::max(largest, score);
    block.scores[key] = score;
  }
  std::fill(block.scores + block.keys, block.scores + RoundUp(block.keys, kLanes), -kInfinity);
  Vec total = Splat(0);
  for (float* score = block.scores; score < block.scores + block.keys; score += kLanes) {
    const Vec weight = ExpAbove(hn::Sub(hn::LoadU(kTag, score), Splat(largest)), kLeastExponent);
    total = hn::Add(total, weight);
    hn::StoreU(weight, kTag, score);
  }
  float earlier = 0;
  if (!block.is_first) {
    const float decay = hn::GetLane(ExpAbove(Splat(before - largest), kLeastExponent));
    earlier = *state.total * decay;
    for (int64_t i = 0; i < state.width; ++i) state.weighted[i] *= decay;
  }
  *state.largest = largest;
  *state.total = earlier + hn::ReduceSum(kTag, total);
}

void Normalize(const SoftmaxState& state, float fully_masked_value) {
  for (int64_t query = 0; query < state.row; query += kLanes) {
    const Vec total = hn::LoadU(kTag, state.total + query);
    ScaleWeighted(state, query,
                  hn::IfThenElse(hn::Eq(total, Splat(0)), Splat(fully_masked_value),
                                 hn::Div(Splat(1), total)));
  }
}

}  // namespace

SoftmaxRoutines SoftmaxRoutinesOfTarget() { return {Weigh, WeighLone, Normalize}; }

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(SoftmaxRoutinesOfTarget);

SoftmaxRoutines ChooseSoftmaxRoutines() { return HWY_DYNAMIC_DISPATCH(SoftmaxRoutinesOfTarget)(); }

}  // namespace isotrace::kernels
#endif
