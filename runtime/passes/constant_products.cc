// The passes on products whose weights, scales and biases are constants.
#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/constants.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/runtime/passes/rewriter.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace::runtime {
namespace {

// The results of merged products live until the last of them is used.
constexpr size_t kMaxMerged = 4;

// Whether it is a constant view, and none on the way to it has more elements than the capture.
bool IsStoredConstant(const Node& node) {
  if (!IsConstantView(node)) return false;
  for (const Node* view = &node; view->is_call(); view = view->input(0)) {
    if (view->Calls(prim::expand) && !view->type().numel().Is(view->input(0)->type().numel()))
      return false;
  }
  return true;
}

// A value for each channel of `product`, if `operand` is such a constant.
std::optional<std::vector<double>> PerChannel(const Node& operand, const Node& product) {
  const int64_t channels = product.type().size(ChannelDim(product)).value();
  if (const std::optional<double> number = NumberOf(operand)) {
    return std::vector<double>(channels, static_cast<float>(*number));
  }
  const Type& type = operand.type();
  if (!IsStoredConstant(operand) || type.dtype() != DType::kFloat32) return std::nullopt;
  for (int64_t dim = -type.rank(); dim < 0; ++dim) {
    if (dim != ChannelDim(product) && !type.size(dim).Is(1)) return std::nullopt;
  }
  const std::vector<float> values = ValueOf(operand).ToVector<float>();
  if (values.size() == 1) return std::vector<double>(channels, values[0]);
  return std::vector<double>(values.begin(), values.end());
}

// The calls after a product that come to product * scale + bias.
struct Affine {
  explicit Affine(Node* product) : product(product), last(product) {
    const int64_t channels = product->type().size(ChannelDim(*product)).value();
    scale.assign(channels, 1);
    bias.assign(channels, 0);
    while (HasOneUse(*last) && Absorb(*last->users()[0])) last = last->users()[0];
  }

  bool Absorb(const Node& call) {
    const bool scales = call.Calls(prim::mul) || call.Calls(prim::div);
    if ((!scales && !call.Calls(prim::add) && !call.Calls(prim::sub)) ||
        !call.type().Is(product->type()) ||
        (call.input(0) != last && !call.op().traits().commutative)) {
      return false;
    }
    const Node& operand = *call.input(call.input(0) == last ? 1 : 0);
    const std::optional<std::vector<double>> values = PerChannel(operand, *product);
    if (!values) return false;
    std::vector<double> new_scale = scale;
    std::vector<double> new_bias = bias;
    for (size_t i = 0; i < scale.size(); ++i) {
      const double value = (*values)[i];
      const double factor = !scales ? 1 : call.Calls(prim::mul) ? value : 1 / value;
      new_scale[i] *= factor;
      new_bias[i] = bias[i] * factor + (scales ? 0 : call.Calls(prim::add) ? value : -value);
      // Infinities do not distribute over sums.
      if (!std::isfinite(static_cast<float>(std::abs(new_scale[i]) + std::abs(new_bias[i])))) {
        return false;
      }
      // Nor is a tiny scale that rounds to 0 the same on an infinity.
      if (new_scale[i] != 0 && !std::isnormal(static_cast<float>(new_scale[i]))) return false;
    }
    scale = std::move(new_scale);
    bias = std::move(new_bias);
    fits_epilogue &= !has_bias && !(scales && has_scale) && call.op().traits().commutative &&
                     operand.type().numel().Is(std::ssize(scale)) && operand.type().is_tensor();
    (scales ? has_scale : has_bias) = true;
    return true;
  }

  // Lays the channels of `other` beside these.
  void Append(const Affine& other) {
    scale.insert(scale.end(), other.scale.begin(), other.scale.end());
    bias.insert(bias.end(), other.bias.begin(), other.bias.end());
    has_scale |= other.has_scale;
    has_bias |= other.has_bias;
  }

  Node* ApplyTo(Graph& graph, Node* value) const {
    Shape shape(-ChannelDim(*product), 1);
    shape[0] = scale.size();
    const auto apply = [&](const Op& op, const std::vector<double>& values, const char* name) {
      const Tensor constant =
          Tensor::FromVector(std::vector<float>(values.begin(), values.end()), shape);
      value = graph.AddCall(op, {value, AddConstant(graph, constant, name)});
    };
    if (has_scale) apply(prim::mul, scale, "scale");
    if (has_bias) apply(prim::add, bias, "bias");
    return value;
  }

  Node* product;
  Node* last;
  std::vector<double> scale, bias;
  bool has_scale = false;
  bool has_bias = false;
  bool fits_epilogue = true;  // As the calls are.
};

// A constant has at least one element for each channel, so what is built here is no larger.
bool HasConstantWeights(const Node& node) {
  if (!IsProduct(node)) return false;
  const Node& weights = *node.input(1);
  return IsStoredConstant(IsWidenedWeights(weights) ? *weights.input(0) : weights) &&
         !weights.Calls(prim::expand) && !weights.type().numel().Is(0);
}

// Merging would cost these a fused residual, or a copy.
bool StandsAlone(const Affine& projection) {
  return std::ranges::any_of(projection.last->users(), [](const Node* user) {
    return user->Calls(prim::add) || user->Calls(prim::scan) || user->kind() == Node::Kind::kOutput;
  });
}

// The views may come later in the graph than the place where they are now needed.
Node* CopyViews(Graph& graph, Node* constant) {
  if (!constant->is_call()) return constant;
  Nodes inputs = constant->inputs();
  for (Node*& input : inputs) input = CopyViews(graph, input);
  return graph.AddCall(constant->op(), std::move(inputs), constant->attrs());
}

// How many bits the weights are quantised to, or 0.
int64_t BitsOf(const Node& weights, bool quantizes) {
  if (IsIntegerWeights(weights)) return weights.attr("bits").integer();
  const Type& type = weights.type();
  return quantizes && SuitsQuantizing(type.size(0).value(), type.size(1).value()) ? 8 : 0;
}

void Merge(Graph& graph, absl::Span<const Affine> projections) {
  Node* first = projections[0].product;
  const Graph::InsertBefore here(graph, first);
  Affine all = projections[0];
  for (const Affine& other : projections.subspan(1)) all.Append(other);
  Nodes weights;
  for (const Affine& one : projections) weights.push_back(CopyViews(graph, one.product->input(1)));
  Node* merged = all.ApplyTo(
      graph,
      graph.AddCall(prim::matmul, {first->input(0), graph.AddCall(prim::cat, weights, {1})}));
  int64_t start = 0;
  for (const Affine& one : projections) {
    const int64_t end = start + std::ssize(one.scale);
    graph.ReplaceAllUses(one.last, graph.AddCall(prim::slice, {merged}, {-1, start, end, 1}));
    start = end;
  }
}

}  // namespace

bool FoldAffine(Graph& graph) {
  const Isolation isolation(Isolation::Keep::kNothing);
  std::vector<Affine> chains;
  for (Node& node : graph) {
    if (!HasConstantWeights(node)) continue;
    if (Affine chain(&node); !chain.fits_epilogue) chains.push_back(std::move(chain));
  }
  for (const Affine& chain : chains) {
    const Graph::InsertBefore here(graph, chain.last);
    graph.ReplaceAllUses(chain.last, chain.ApplyTo(graph, chain.product));
  }
  return !chains.empty();
}

bool MergeProjections(Graph& graph, bool quantizes) {
  const Isolation isolation(Isolation::Keep::kNothing);
  // By their input, by the dtype that their weights are stored in, and by the bits that those are
  // quantised to.
  absl::flat_hash_map<std::tuple<const Node*, DType, int64_t>, size_t> family_of;
  std::vector<std::vector<Affine>> families;
  for (Node& node : graph) {
    if (!node.Calls(prim::matmul) || !HasConstantWeights(node) ||
        node.input(1)->type().rank() != 2 || HasOneUse(*node.input(0))) {
      continue;
    }
    Affine projection(&node);
    if (StandsAlone(projection)) continue;
    const Node* stored = IsWidenedWeights(*node.input(1)) ? node.input(1)->input(0) : node.input(1);
    const auto [entry, is_new] = family_of.try_emplace(
        {node.input(0), stored->type().dtype(), BitsOf(*node.input(1), quantizes)});
    if (is_new || families[entry->second].size() == kMaxMerged) {
      entry->second = families.size();
      families.emplace_back();
    }
    families[entry->second].push_back(std::move(projection));
  }
  std::erase_if(families, [](const std::vector<Affine>& family) { return family.size() < 2; });
  for (const std::vector<Affine>& family : families) Merge(graph, family);
  return !families.empty();
}

}  // namespace isotrace::runtime
