// The entry points of the derivative transforms, which check what users pass and return.
#include <memory>
#include <optional>
#include <utility>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/origin.h"
#include "isotrace/tracer/transforms/batching.h"
#include "isotrace/tracer/transforms/flat.h"
#include "isotrace/tracer/transforms/forward.h"
#include "isotrace/tracer/transforms/reverse.h"

namespace isotrace::transforms {
namespace {

bool IsSize(const Tensor& leaf) { return leaf.type().is_number() && IsInteger(leaf.dtype()); }

Tensors CheckedInputs(const char* transform, const Leaves& inputs) {
  if (std::ranges::all_of(inputs, IsSize)) {
    Fail(transform, ": the argument to differentiate in holds no tensor");
  }
  for (const Tensor& input : inputs) {
    if (HasTangent(input) || IsSize(input)) continue;
    Fail(transform, ": cannot differentiate in ", input.type(),
         ", which is no floating tensor. Pass it as another argument, or convert it with to()");
  }
  return ToTensors(inputs);
}

// Stores the structure of f's result in `spec`.
Tape Record(const char* transform, TreeFunction f, const Leaves& inputs, TreeSpec& spec) {
  return {OnTensors(f, spec), CheckedInputs(transform, inputs), Flags(inputs.size(), true)};
}

// Puts in zeros, and the sizes among `values`, for the undefined derivatives.
Leaves Complete(const Tensors& derivatives, const Tensors& values) {
  Leaves leaves = ToLeaves(derivatives);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].defined()) continue;
    leaves[i] = values[i].type().is_tensor() ? zeros_like(values[i]) : values[i];
  }
  return leaves;
}

// Appends a leaf of `given`, or an undefined tensor where it has none, for each leaf of `wanted`.
bool Align(const TreeSpec& wanted, const TreeSpec& given, const Tensor*& leaf, Tensors& aligned) {
  if (given.kind == TreeSpec::Kind::kNone) {
    aligned.resize(aligned.size() + wanted.LeafCount());
    return true;
  }
  if (given.kind != wanted.kind || given.children.size() != wanted.children.size()) return false;
  if (given.is_leaf()) aligned.push_back(*leaf++);
  for (size_t i = 0; i < given.children.size(); ++i) {
    const TreeSpec &a = wanted.children[i], &b = given.children[i];
    if (a.key != b.key || !Align(a, b, leaf, aligned)) return false;
  }
  return true;
}

// The tangents or cotangents in `given`, one for each of `values`, which have the structure `spec`.
Tensors Match(const char* what, const FlatTree& given, const TreeSpec& spec,
              const Tensors& values) {
  Tensors matched;
  const Tensor* leaf = given.leaves.data();
  if (!Align(spec, given.spec, leaf, matched)) {
    Fail(what, " must have the structure ", spec.ToString(), ", but has ", given.spec.ToString());
  }
  for (size_t i = 0; i < matched.size(); ++i) {
    if (!HasTangent(values[i])) matched[i] = Tensor();
    if (matched[i].defined() && !ExpectType(matched[i], values[i].type())) {
      Fail(what, " of ", values[i].type(), " must have that type, but is ", matched[i].type());
    }
  }
  return ReviveAll(std::move(matched));
}

// The real tensors among some values as one vector, whose dimension is the sum of their sizes.
class Space {
 public:
  explicit Space(const Tensors& values) : values_(values) {
    for (const Tensor& value : values) {
      starts_.push_back(dimension_);
      if (HasTangent(value)) dimension_ += value.numel();
    }
  }

  const SymInt& dimension() const { return dimension_; }

  // The batch of the vectors that have a single 1.
  Batches Basis(Site site) const {
    const SourceScope source(site);
    Batches basis = {Tensors(values_.size())};
    for (size_t i = 0; i < values_.size(); ++i) {
      const Tensor& x = values_[i];
      basis.batched.push_back(HasTangent(x));
      if (!HasTangent(x)) continue;
      const Tensor rows = unsqueeze(arange(dimension_), 1);
      const Tensor hits = rows == arange(starts_[i], starts_[i] + x.numel());
      basis.values[i] = ReshapeTo(to(hits, x.dtype()), Concat({dimension_}, x.shape()));
    }
    return basis;
  }

  // Of a batch over the basis, the examples that belong to value `index`.
  Tensor Part(const Tensor& batch, size_t index) const {
    const SymInt count = values_[index].numel();
    return count.Is(dimension_) ? batch : narrow(batch, 0, starts_[index], count);
  }

 private:
  Tensors values_;
  Shape starts_;
  SymInt dimension_;
};

}  // namespace

std::pair<FlatTree, Leaves> ValueAndGrad(TreeFunction f, const Leaves& inputs, Site site) {
  TreeSpec spec;
  const Tape tape = Record("Grad", f, inputs, spec);
  const Tensor loss = tape.results().empty() ? Tensor() : tape.results()[0];
  if (!HasTangent(loss) || IsComplex(loss.dtype()) || loss.dim() != 0) {
    Fail("Grad: the function must return a floating scalar, but returned ", loss.type(),
         ". Reduce it with sum() or mean(), or use Vjp or Jacobian");
  }
  const SourceScope source(site);
  const Tensors gradients = tape.Pull({ones_like(loss)});
  return {FlatTree{ToLeaves(tape.results()), std::move(spec)},
          Complete(gradients, ToTensors(inputs))};
}

std::pair<FlatTree, Pullback> Vjp(TreeFunction f, const Leaves& inputs, Site site) {
  TreeSpec spec;
  const auto tape = std::make_shared<const Tape>(Record("Vjp", f, inputs, spec));
  Pullback pullback = [tape, spec, inputs = ToTensors(inputs), site](const FlatTree& cotangent) {
    const SourceScope source(site);
    return Complete(tape->Pull(Match("Vjp: the cotangent", cotangent, spec, tape->results())),
                    inputs);
  };
  return {FlatTree{ToLeaves(tape->results()), std::move(spec)}, std::move(pullback)};
}

std::pair<FlatTree, Leaves> Jvp(TreeFunction f, const FlatTree& inputs, const FlatTree& tangents,
                                Site site) {
  TreeSpec spec;
  const Tensors values = CheckedInputs("Jvp", inputs.leaves);
  const Duals results = PushForward(
      OnTensors(f, spec), {values, Match("Jvp: the tangent", tangents, inputs.spec, values)});
  const SourceScope source(site);
  return {FlatTree{ToLeaves(results.values), std::move(spec)},
          Complete(results.tangents, results.values)};
}

std::pair<FlatTree, Leaves> Jacobian(TreeFunction f, const Leaves& leaves, Direction direction,
                                     Site site) {
  const bool reverse = direction == Direction::kReverse;
  const Tensors inputs = CheckedInputs("Jacobian", leaves);
  TreeSpec spec;
  Tensors results;
  std::optional<Tape> tape;
  if (reverse) results = tape.emplace(Record("Jacobian", f, leaves, spec)).results();
  const auto linear = [&](const Tensors& vector) {
    if (reverse) return tape->Pull(vector);
    Duals pushed = PushForward(OnTensors(f, spec), {inputs, vector});
    results = std::move(pushed.values);
    return std::move(pushed.tangents);
  };
  const Space space(reverse ? results : inputs);
  const Batches images = MapBatch(linear, space.Basis(site), space.dimension());

  const SourceScope source(site);
  const auto block = [&](size_t result, size_t input) {
    const Tensor &y = results[result], &x = inputs[input];
    if (IsSize(y) || IsSize(x)) return IsSize(y) ? y : x;
    if (IsComplex(x.dtype()) || IsComplex(y.dtype()))
      Fail("Jacobian: a complex number has two directions, so pass and return its view_as_real");
    if (!HasTangent(y)) Fail("Jacobian: the function must return floating tensors, not ", y.type());
    const Shape shape = Concat(y.shape(), x.shape());
    const size_t image = reverse ? input : result;
    if (!images.values[image].defined()) return zeros(shape, (reverse ? x : y).dtype());
    const Tensor batch = AsBatch(images.values[image], images.batched[image], space.dimension());
    return ReshapeTo(reverse ? space.Part(batch, result) : MoveDim(space.Part(batch, input), 0, -1),
                     shape);
  };
  Leaves blocks;
  for (size_t result = 0; result < results.size(); ++result) {
    for (size_t input = 0; input < inputs.size(); ++input) blocks.push_back(block(result, input));
  }
  return {FlatTree{ToLeaves(results), std::move(spec)}, std::move(blocks)};
}

}  // namespace isotrace::transforms
