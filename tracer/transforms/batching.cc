#include "isotrace/tracer/transforms/batching.h"

#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/transform_mode.h"

namespace isotrace::transforms {
namespace {

// A handle has the type of one example, and stands for a tensor that has the batch first.
class BatchingMode final : public TransformMode {
 public:
  BatchingMode(SymInt size, Randomness randomness)
      : TransformMode("Vmap", Level::Kind::kOpaque),
        size_(std::move(size)),
        randomness_(randomness) {}

  Tensor Wrap(const Tensor& batch, const Op* op) const {
    return level().Wrap(Type(batch.dtype(), ShapeFrom(batch, 1)), batch, 0, op);
  }

  Tensors Wrap(Batches batches, const Op* op) const {
    for (size_t i = 0; i < batches.values.size(); ++i) {
      if (batches.batched[i]) batches.values[i] = Wrap(batches.values[i], op);
    }
    return std::move(batches.values);
  }

  Tensors Handle(const OpCall& call) override {
    const Flags batched = Owned(level(), call.inputs);
    if (Any(batched)) return HandleBatched(call, batched);
    if (!call.op.draws() || randomness_ == Randomness::kSame) return Dispatch(call);
    if (call.op != prim::next_key) return Open(call);
    const Tensor key = Dispatch(call)[0];
    return {Wrap(Apply(prim::fold_in, key, arange(size_)), &call.op)};
  }

 private:
  Tensors HandleBatched(const OpCall& call, const Flags& batched) {
    const std::shared_ptr<const OpRules> rules = RulesOf(call.op);
    if (call.op.is_composite() && !rules->vmap && !rules->batched_call && !rules->custom_derivative)
      return Open(call);
    const OpCall lower = call.With(Unwrap(level(), call.inputs));
    const VmapCall whole = {lower, batched, size_};
    // Reports bad operands by the shapes that the function sees, and spares the rules any checks.
    const Types types = call.Infer();
    if (rules->batched_call != nullptr) return Wrap(rules->batched_call(whole), &call.op);

    Tensors results = rules->vmap ? rules->vmap(whole) : Tensors();
    if (results.empty()) {
      if (call.op.is_composite() && !rules->custom_derivative) return Open(call);
      results = LoopOverBatch(whole);
    }
    return WrapAs(types, std::move(results), call.op);
  }

  Tensors WrapAs(const Types& types, Tensors results, const Op& op) const {
    const auto fits = [&](const Tensor& result, const Type& type) {
      return ExpectType(result, Type(type.dtype(), Concat({size_}, type.shape())));
    };
    if (!std::ranges::equal(results, types, fits)) {
      Fail("the batching rule of ", op.name(), " must give each of the op's results with a first ",
           "dimension of ", size_, ", but its first is ", results[0].type());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = level().Wrap(types[i], results[i], 0, &op);
    }
    return results;
  }

  SymInt size_;
  Randomness randomness_;
};

}  // namespace

OpCall OnExample(const VmapCall& c) {
  OpCall call = c.call;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    Tensor& input = call.inputs[i];
    if (c.batched[i]) input = Tensor::Fake(input.dtype(), ShapeFrom(input, 1));
  }
  return call;
}

Batches MapBatch(TensorsFunction f, const Batches& inputs, const SymInt& size,
                 Randomness randomness) {
  BatchingMode mode(size, randomness);
  const Tensors results =
      mode.Run(f, mode.Wrap(Batches{ReviveAll(inputs.values), inputs.batched}, nullptr));
  return {Unwrap(mode.level(), results), Owned(mode.level(), results)};
}

}  // namespace isotrace::transforms
