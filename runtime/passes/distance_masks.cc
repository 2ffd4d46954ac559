#include "isotrace/runtime/passes/distance_masks.h"

#include <optional>

#include "isotrace/ir/primitives.h"

namespace isotrace::runtime {
namespace {

enum class Axis : uint8_t { kQueries, kKeys, kOther };

// What the last two dimensions of a value run along.
struct Axes {
  Axis rows = Axis::kQueries;
  Axis columns = Axis::kKeys;
};

// A function of the distance, plus `slope` times the query's position.
struct Term {
  Node* by_distance;
  int64_t slope = 0;
};

class Reader {
 public:
  Reader(Rewriter& r, const SymInt& queries, const SymInt& keys, bool builds)
      : r_(r),
        queries_(queries),
        keys_(keys),
        shape_{sym_max(queries + keys - 1, 0)},
        builds_(builds) {}

  std::optional<Term> Read(Node& node, Axes axes) {
    if (--budget_ < 0) return std::nullopt;
    if (node.type().rank() == 0) return Term{&node};
    if (node.Calls(prim::arange)) return ReadPositions(node, axes.columns);
    if (node.Calls(prim::full))
      return Term{Call(prim::full, {}, {shape_, node.attr("fill_value"), node.attr("dtype")})};
    if (node.Calls(prim::reshape) || node.Calls(prim::expand)) return ReadView(node, axes);
    return node.is_call() && node.op().is_pointwise() ? ReadPointwise(node, axes) : std::nullopt;
  }

 private:
  Node* Call(const Op& op, Nodes inputs, Attrs attrs = {}) {
    return builds_ ? r_.graph().AddCall(op, std::move(inputs), std::move(attrs)) : nullptr;
  }

  std::optional<Term> ReadPositions(const Node& arange, Axis axis) {
    if (axis == Axis::kOther || arange.type().dtype() != DType::kInt64 ||
        !r_.EqualSizes(arange.type().size(0), axis == Axis::kKeys ? keys_ : queries_)) {
      return std::nullopt;
    }
    if (axis == Axis::kQueries)
      return Term{Call(prim::full, {}, {shape_, Scalar(0), DType::kInt64}), 1};
    Node* last = builds_ ? r_.graph().Literal(Scalar(keys_ - 1)) : nullptr;
    return Term{Call(prim::sub, {last, Call(prim::arange, {}, {shape_[0], DType::kInt64})}), 1};
  }

  std::optional<Term> ReadView(const Node& view, Axes axes) {
    Node& source = *view.input(0);
    const Type &from = source.type(), &to = view.type();
    if (from.rank() == 0) return Term{Call(prim::expand, {&source}, {shape_})};
    const auto keeps = [&](int64_t dim, int64_t in_view) {
      return from.rank() >= -dim && to.rank() >= -in_view &&
             r_.EqualSizes(from.size(dim), to.size(in_view));
    };
    if (view.Calls(prim::expand)) return Read(source, axes);
    if (keeps(-1, -1))
      return Read(source, {keeps(-2, -2) ? axes.rows : Axis::kOther, axes.columns});
    if (to.size(-1).Is(1) && keeps(-1, -2)) return Read(source, {Axis::kOther, axes.rows});
    return std::nullopt;
  }

  std::optional<Term> ReadPointwise(const Node& call, Axes axes) {
    const bool adds = call.Calls(prim::add);
    Nodes inputs;
    int64_t slope = 0;
    bool slopes = false, is_integral = true;
    for (Node* input : call.inputs()) {
      const std::optional<Term> term = Read(*input, axes);
      if (!term) return std::nullopt;
      slope += !adds && !inputs.empty() ? -term->slope : term->slope;
      slopes |= term->slope != 0;
      is_integral &= input->type().dtype() == DType::kInt64;
      inputs.push_back(term->by_distance);
    }
    const bool is_ordering = call.Calls(prim::lt) || call.Calls(prim::le) || call.Calls(prim::gt) ||
                             call.Calls(prim::ge) || call.Calls(prim::eq) || call.Calls(prim::ne);
    if (slopes && !(is_integral && (adds || call.Calls(prim::sub) || (is_ordering && slope == 0))))
      return std::nullopt;
    return Term{Call(call.op(), std::move(inputs), call.attrs()), slope};
  }

  Rewriter& r_;
  SymInt queries_, keys_;
  Shape shape_;
  bool builds_;
  int budget_ = 64;  // Of calls to look at.
};

}  // namespace

Node* MaskByDistance(Rewriter& r, Node& mask, const SymInt& queries, const SymInt& keys) {
  if (mask.type().rank() < 2) return nullptr;
  for (const bool builds : {false, true}) {
    const std::optional<Term> term = Reader(r, queries, keys, builds).Read(mask, {});
    if (!term || term->slope != 0) break;
    if (builds) return term->by_distance;
  }
  return nullptr;
}

}  // namespace isotrace::runtime
