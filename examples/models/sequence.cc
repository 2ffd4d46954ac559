#include "isotrace/examples/models/sequence.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::examples {

Sequence::Sequence(Executable step, const DecoderSizes& sizes, int64_t capacity)
    : step_(std::move(step)),
      vocabulary_(sizes.vocabulary),
      capacity_(capacity),
      caches_(2 * sizes.layers) {
  for (Tensor& cache : caches_) cache = zeros({1, sizes.key_heads, capacity, sizes.head_width});
}

absl::StatusOr<Sequence> Sequence::Create(Executable step, const DecoderSizes& sizes,
                                          int64_t capacity) {
  return Catch([&] {
    if (capacity < 1 || capacity > sizes.max_length) {
      Fail("the model has room for 1 to ", sizes.max_length, " tokens, not ", capacity);
    }
    return Sequence(std::move(step), sizes, capacity);
  });
}

std::vector<Tensor> Sequence::InputsFor(absl::Span<const int64_t> ids) const {
  // The run would find these faults too, but only after it has taken the caches.
  if (ids.empty()) Fail("there are no tokens to feed");
  for (const int64_t id : ids) {
    if (id < 0 || id >= vocabulary_) {
      Fail("the token id ", id, " is not among the model's 0 to ", vocabulary_ - 1);
    }
  }
  if (std::ssize(ids) > capacity_ - length_) {
    FailWith(absl::StatusCode::kOutOfRange, "the cache holds ", length_, " of ", capacity_,
             " tokens, and has no room for ", ids.size(), " more");
  }

  std::vector<int64_t> positions(ids.size());
  std::iota(positions.begin(), positions.end(), length_);
  return {Tensor::FromVector(std::vector(ids.begin(), ids.end()), {1, ids.size()}),
          Tensor::FromVector(positions)};
}

absl::StatusOr<Tensor> Sequence::Feed(absl::Span<const int64_t> ids) {
  return Catch([&] {
    std::vector<Tensor> inputs = InputsFor(ids);
    // Nobody else holds the caches then, so the run updates them in place.
    std::ranges::move(caches_, std::back_inserter(inputs));
    std::vector<Tensor> outputs = ValueOrThrow(step_.Run(std::move(inputs)));
    std::move(outputs.begin() + 1, outputs.end(), caches_.begin());
    length_ += std::ssize(ids);
    return outputs[0];
  });
}

absl::StatusOr<std::vector<StepProfile>> Sequence::Profile(absl::Span<const int64_t> ids) const {
  return Catch([&] {
    std::vector<Tensor> inputs = InputsFor(ids);
    // Copies to donate, or the profile would show a copying that Feed never does.
    for (const Tensor& cache : caches_) inputs.push_back(cache * 1);
    return ValueOrThrow(step_.Profile(std::move(inputs)));
  });
}

absl::Status Sequence::Rewind(int64_t length) {
  return Catch([&] {
    if (length < 0 || length > length_) Fail("cannot rewind ", length_, " tokens to ", length);
    // The mask hides what lies further on until it is written over.
    length_ = length;
  });
}

}  // namespace isotrace::examples
