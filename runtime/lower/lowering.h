// Turns scheduled groups into kernels, for concrete sizes.
#ifndef ISOTRACE_RUNTIME_LOWER_LOWERING_H_
#define ISOTRACE_RUNTIME_LOWER_LOWERING_H_

#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "isotrace/ir/graph/bindings.h"
#include "isotrace/ir/node.h"
#include "isotrace/runtime/plan/plan_builder.h"
#include "isotrace/runtime/schedule/schedule.h"
#include "isotrace/runtime/weights/weight_cache.h"

namespace isotrace::runtime {

// The array of each value so far. Layouts are settled here, where sizes are plain numbers: a view
// only changes strides, each kernel picks its result's layout, and a copy is added where a kernel
// cannot take what it is given.
class Lowering {
 public:
  // Without `weights`, constants are used as they lie.
  Lowering(const Bindings& bindings, WeightCache* weights,
           absl::FunctionRef<bool(const Node&)> allows_winograd)
      : bindings_(bindings), weights_(weights), allows_winograd_(allows_winograd) {}

  void Lower(const Group& group);

  PlanBuilder& plan() { return plan_; }
  WeightCache* weights() const { return weights_; }
  bool AllowsWinograd(const Node& convolution) const { return allows_winograd_(convolution); }
  // The data of `node`'s array, if the cache may pack it. Otherwise null.
  const void* ConstantWeights(const Node& node);
  // The compact layout that spares `node`'s users a copy, if there is one.
  std::optional<kernels::Layout> WantedLayout(const Node& node) const;

  void Define(const Node& node, Array array) { arrays_.insert_or_assign(&node, std::move(array)); }
  // A number becomes a constant of rank 0. Borders, and joined or widened weights, are made only
  // when they are asked for.
  Array ArrayOf(const Node& node);
  // Whether it is such a one in this stage, so that its operands are at hand instead.
  bool IsDeferred(const Node& node) const { return deferred_.contains(&node); }
  // Throws for a tensor beyond ByteCount's limit, on which the kernels' arithmetic relies.
  Extents SizesOf(const Node& node) const;
  Attrs AttrsOf(const Node& node) const { return Substitute(node.attrs(), bindings_); }
  Scalar NumberOf(const Node& node) const { return node.type().number().Substitute(bindings_); }

  // Where attention keeps what it has made of a mask.
  std::optional<Array>& MaskTerms(const Node& mask, float fill) { return masks_[{&mask, fill}]; }

  // Emits the reference kernel of a call with one result.
  Array Reference(const Node& call);

 private:
  bool HasEmptyValue(const Group& group);

  const Bindings& bindings_;
  WeightCache* weights_;
  absl::FunctionRef<bool(const Node&)> allows_winograd_;
  PlanBuilder plan_;
  absl::flat_hash_map<const Node*, Array> arrays_;
  absl::flat_hash_set<const Node*> deferred_;
  absl::flat_hash_map<std::pair<const Node*, float>, std::optional<Array>> masks_;
};

// Whether `node` pads an image for a convolution or a pooling, which may be able to imagine the
// border.
bool IsBorder(const Node& node);

// One for each family of kernels. They never see an empty operand or result, except for views.
// Those that return an optional give none, and emit nothing, for a call that is not theirs.
Array LowerView(Lowering& lowering, const Node& view);
std::optional<Array> LowerMovement(Lowering& lowering, const Node& call);
std::optional<Array> LowerIntegers(Lowering& lowering, const Node& call);
std::optional<Array> LowerWindowed(Lowering& lowering, const Node& call);
void LowerFused(Lowering& lowering, const Group& group);
Array LowerMatmul(Lowering& lowering, const Group& group);
Array LowerConvolution(Lowering& lowering, const Group& group);
Array LowerAttention(Lowering& lowering, const Node& call);

// In the wanted layout, if that has dense rows.
Array NewRows(Lowering& lowering, const Node& node);
// Appends the operands of a product's epilogue, laid out for the result `out`.
void AddEpilogueOperands(Lowering& lowering, const Group& group, const Array& out,
                         Arrays& operands);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_LOWERING_H_
