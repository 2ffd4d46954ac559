// Turns scheduled groups into kernels, for concrete sizes, by offering each to its providers.
#ifndef ISOTRACE_RUNTIME_LOWER_LOWERING_H_
#define ISOTRACE_RUNTIME_LOWER_LOWERING_H_

#include <optional>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "isotrace/ir/graph/bindings.h"
#include "isotrace/ir/node.h"
#include "isotrace/kernels/run_context.h"
#include "isotrace/runtime/lower/providers.h"
#include "isotrace/runtime/plan/plan_builder.h"
#include "isotrace/runtime/schedule/schedule.h"
#include "isotrace/runtime/weights/weight_cache.h"

namespace isotrace::runtime {

// The provider that emitted each call's kernel.
using Takers = absl::flat_hash_map<const Node*, const Provider*>;

// The array of each value so far. Layouts are settled here, where sizes are plain numbers: a view
// only changes strides, each kernel picks its result's layout, and a copy is added where a kernel
// cannot take what it is given.
class Lowering {
 public:
  struct Setting {
    const Bindings& bindings;
    const Claims& claims;
    const kernels::Threads& threads;
    // Without it, constants are used as they lie.
    WeightCache* weights = nullptr;
    // The format that constant matrices are quantised to, if any.
    std::string_view weight_format;
    // Whether products may round their operands to bf16.
    bool bf16 = false;
    // The convolutions that Winograd's method must leave alone, or null for all.
    const absl::flat_hash_set<const Node*>* read_exactly = nullptr;
    Takers* takers = nullptr;  // Filled in, if it is not null.
  };

  explicit Lowering(const Setting& setting) : setting_(setting), plan_(setting.threads) {}

  void Lower(const Group& group);

  // What follows is for providers.

  const Setting& setting() const { return setting_; }
  const kernels::Threads& threads() const { return setting_.threads; }
  PlanBuilder& plan() { return plan_; }

  // Throws for a tensor beyond ByteCount's limit, on which the kernels' arithmetic relies.
  Extents SizesOf(const Type& type) const;
  Extents SizesOf(const Node& node) const { return SizesOf(node.type()); }
  // These have no symbols.
  Attrs AttrsOf(const Node& call) const { return Substitute(call.attrs(), setting_.bindings); }
  Attr AttrOf(const Node& call, std::string_view name) const {
    return call.attr(name).Substitute(setting_.bindings);
  }
  Scalar NumberOf(const Node& node) const {
    return node.type().number().Substitute(setting_.bindings);
  }
  bool HasEmptyValue(const Group& group) const;

  // A number becomes a constant of rank 0. Padded images, parts of cats, and joined or widened
  // weights, are made only when they are asked for.
  Array ArrayOf(const Node& node);
  // Whether it is such a one in this stage, so that its operands are at hand instead.
  bool IsDeferred(const Node& node) const { return deferred_.contains(&node); }
  // The data of `node`'s array, if the cache may pack it. Otherwise null.
  const void* ConstantWeights(const Node& node);

  // The compact layout that spares `node`'s users a copy, if there is one.
  std::optional<kernels::Layout> WantedLayout(const Node& node) const;
  // A result for `node` in the wanted layout, if that has dense rows.
  Array NewRows(const Node& node);
  // A copy to update, with its dimensions in that order. If nothing else needs the original, the
  // two share memory and nothing moves.
  Array FreshCopy(const Node& node, const Extents& order);
  // Row-major operands of the call, and new results, for a kernel that knows no strides.
  Arrays DenseInputs(const Node& call);
  Arrays DenseResults(const Node& call);
  // Emits a kernel on those, and gives the results.
  Arrays EmitDense(const Node& call, kernels::KernelPtr kernel);

  void Define(const Node& node, Array array) { arrays_.insert_or_assign(&node, std::move(array)); }
  // The results of the group's last call, or for a loop each of the group's.
  void Define(const Group& group, const Arrays& results);

  // For sizes at which `provider` is not the fastest: offers the group to the providers after it,
  // short of the reference. Gives the result, if one takes it.
  Arrays PassOn(const Provider& provider, const Group& group);
  // For a kernel that has left out the group's epilogue: lowers that by itself, and gives the
  // result.
  Arrays ApplyEpilogue(const Group& group, Array product);

  // Where attention keeps what it has made of a mask.
  std::optional<Array>& MaskTerms(const Node& mask, float fill) { return masks_[{&mask, fill}]; }

 private:
  void Offer(const Group& group);
  bool Offer(const Group& group, const Provider& provider);

  Setting setting_;
  PlanBuilder plan_;
  absl::flat_hash_map<const Node*, Array> arrays_;
  absl::flat_hash_set<const Node*> deferred_;
  absl::flat_hash_map<std::pair<const Node*, float>, std::optional<Array>> masks_;
};

// Emits the reference kernel of a call, or for a composite or a custom op a kernel that runs it on
// tensors.
Arrays LowerByReference(Lowering& lowering, const Node& call);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_LOWERING_H_
