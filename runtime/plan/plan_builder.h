// Collects kernels over strided arrays, and then decides where each array's memory is.
#ifndef ISOTRACE_RUNTIME_PLAN_PLAN_BUILDER_H_
#define ISOTRACE_RUNTIME_PLAN_PLAN_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "isotrace/kernels/core/layout.h"
#include "isotrace/runtime/plan/plan.h"

namespace isotrace::runtime {

// A strided view of one of a PlanBuilder's storages.
struct Array {
  size_t storage = 0;
  int64_t offset = 0;  // In elements.
  DType dtype = DType::kFloat32;
  kernels::Layout layout;

  const Extents& sizes() const { return layout.sizes; }
  Array With(kernels::Layout other) const { return {storage, offset, dtype, std::move(other)}; }
};

using Arrays = absl::InlinedVector<Array, 4>;

class PlanBuilder {
 public:
  // `threads` must outlive it.
  explicit PlanBuilder(const kernels::Threads& threads) : threads_(threads) {}

  // The call's next input, which is dense.
  Array AddInput(DType dtype, const Extents& sizes);
  // Dense memory that outlives the plan.
  Array AddConstant(const void* data, DType dtype, const Extents& sizes);
  // One element of rank 0, whose bytes are the first of `bits`.
  Array AddScalar(DType dtype, int64_t bits);
  // `layout` is compact.
  Array AddTemporary(DType dtype, const kernels::Layout& layout);

  // The whole constant that the array is a view of, if that outlives the plan. Otherwise empty.
  absl::Span<const std::byte> ConstantBehind(const Array& array) const;
  // The first element of such an array, or null.
  const void* ConstantData(const Array& array) const;

  // The nodes that the next steps are for.
  void set_nodes(absl::Span<const Node* const> nodes) { nodes_ = nodes; }
  // Makes the next steps depend on an f32 being infinite or NaN.
  void set_unless_finite(std::optional<Array> value) { unless_finite_ = std::move(value); }

  // `flops` is for the profile.
  void Emit(kernels::KernelPtr kernel, absl::Span<const Array> inputs,
            absl::Span<const Array> outputs, double flops = 0);
  void Copy(const Array& from, const Array& to);
  // `array` itself if it has that compact layout, and otherwise a copy.
  Array InLayout(const Array& array, const kernels::Layout& layout);
  Array RowMajor(const Array& array) {
    return InLayout(array, kernels::Layout::Dense(array.sizes()));
  }

  // Without `reuse_memory`, every array has memory of its own and no input is a donor.
  // `varying_inputs` is for the body of a loop.
  Plan Finish(absl::Span<const Array> results, bool reuse_memory,
              std::optional<size_t> varying_inputs = std::nullopt) &&;

 private:
  static constexpr size_t kNever = SIZE_MAX;

  struct Storage {
    enum class Kind : uint8_t { kTemporary, kInput, kResult, kConstant, kScalar };

    Kind kind = Kind::kTemporary;
    size_t bytes = 0;
    size_t index = 0;  // Among the inputs, the results, or the arena's blocks.
    const std::byte* constant = nullptr;
    // The steps that use it.
    size_t first = kNever;
    size_t last = 0;
    bool overwritten = false;  // Another storage has been promised its memory.
    bool outlives_turn = false;
  };

  struct Use {
    size_t storage;
    size_t offset;  // In bytes.
  };

  struct StepUses {
    absl::InlinedVector<Use, 4> operands;
    size_t inputs = 0;
    std::optional<Use> unless_finite;
  };

  Array Add(Storage storage, DType dtype, const kernels::Layout& layout);
  Use Record(const Array& array);
  void AddResult(const Array& array);
  Storage* TakeOverwritable(size_t step, size_t output, Storage::Kind kind);
  void FindInvariants(size_t varying_inputs);
  void FindDonors();
  void PlaceTemporaries(bool reuse_memory);

  const kernels::Threads& threads_;
  Plan plan_;
  std::vector<Storage> storages_;
  std::vector<StepUses> uses_;
  std::vector<size_t> offsets_;  // Of the arena's blocks.
  size_t inputs_ = 0;
  absl::Span<const Node* const> nodes_;
  std::optional<Array> unless_finite_;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PLAN_PLAN_BUILDER_H_
