// The state of one text that a compiled decoder is reading or writing.
#ifndef ISOTRACE_EXAMPLES_MODELS_SEQUENCE_H_
#define ISOTRACE_EXAMPLES_MODELS_SEQUENCE_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "isotrace/examples/models/decoder.h"
#include "isotrace/runtime/compile.h"

namespace isotrace::examples {

// Any number of sequences may share an executable, and with it the weights, on any threads. A copy
// is an independent sequence, whose caches are copied when either is next fed.
class Sequence {
 public:
  // `step` is a Decoder's program, compiled. The caches get room for `capacity` tokens at once.
  static absl::StatusOr<Sequence> Create(Executable step, const DecoderSizes& sizes,
                                         int64_t capacity);

  // Appends tokens, and gives the logits of what follows them. An unknown id is kInvalidArgument,
  // and running past the capacity is kOutOfRange. Both leave the sequence as it was.
  absl::StatusOr<Tensor> Feed(absl::Span<const int64_t> ids);
  // The kernels that Feed would run. The sequence stays as it is.
  absl::StatusOr<std::vector<StepProfile>> Profile(absl::Span<const int64_t> ids) const;
  // Forgets all but the first `length` tokens, at no cost.
  absl::Status Rewind(int64_t length);

  int64_t length() const { return length_; }
  const std::vector<Tensor>& caches() const { return caches_; }

 private:
  Sequence(Executable step, const DecoderSizes& sizes, int64_t capacity);
  // The inputs that come before the caches. Throws unless `ids` can be appended.
  std::vector<Tensor> InputsFor(absl::Span<const int64_t> ids) const;

  Executable step_;
  int64_t vocabulary_, capacity_;
  int64_t length_ = 0;
  std::vector<Tensor> caches_;
};

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_SEQUENCE_H_
