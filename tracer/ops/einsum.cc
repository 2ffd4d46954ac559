// einsum and tensordot, as a chain of matmuls.
#include <algorithm>
#include <initializer_list>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::DimRange;
using internal::ExpandTo;
using internal::PermuteTo;
using internal::ReshapeTo;
using internal::Splice;

// A letter is its own label. The dimensions under "..." have -1, -2 and so on, from the right.
using Labels = Dims;

struct Term {
  SymInt Size(int64_t label) const { return tensor.size(Dim(label)); }
  int64_t Dim(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }

  Tensor tensor;
  Labels labels;
};

bool Has(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

// Those of `labels` that are in `others`, or else those that are not.
Labels Filter(const Labels& labels, const Labels& others, bool common) {
  Labels kept;
  for (const int64_t label : labels) {
    if (Has(others, label) == common) kept.push_back(label);
  }
  return kept;
}

Labels Join(std::initializer_list<Labels> lists) {
  Labels all;
  for (const Labels& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Shape Sizes(const Term& term, const Labels& labels) {
  Shape sizes;
  for (const int64_t label : labels) sizes.push_back(term.Size(label));
  return sizes;
}

Tensor InOrder(const Term& term, const Labels& labels) {
  Dims order;
  for (const int64_t label : labels) order.push_back(term.Dim(label));
  return PermuteTo(term.tensor, order);
}

// Sums over the labels that are not `needed`.
Term Keep(const Term& term, const Labels& needed) {
  Dims dims;
  for (const int64_t label : Filter(term.labels, needed, false)) dims.push_back(term.Dim(label));
  if (dims.empty()) return term;
  return {to(sum(term.tensor, dims), term.tensor.dtype()), Filter(term.labels, needed, true)};
}

// A label that a term has twice stands for a diagonal.
Term WithoutRepeats(Term term) {
  for (int64_t dim = 0; dim < std::ssize(term.labels); ++dim) {
    const int64_t label = term.labels[dim], first = term.Dim(label);
    if (first == dim) continue;
    ExpectEqual(term.tensor.size(first), term.tensor.size(dim),
                "the sizes of a repeated subscript");
    term.labels.erase(term.labels.begin() + dim);
    term.labels.erase(term.labels.begin() + first);
    term.labels.push_back(label);
    return WithoutRepeats({diagonal(term.tensor, 0, first, dim), term.labels});
  }
  return term;
}

// `term` as matrices of `rows` by `columns`, after repeating any size of 1 among `inner` to match
// `other`.
Tensor AsMatrices(Term term, const Term& other, const Labels& inner, const Labels& batch,
                  const Labels& rows, const Labels& columns) {
  Shape whole = term.tensor.shape();
  for (const int64_t label : inner)
    whole[term.Dim(label)] = BroadcastSizes(term.Size(label), other.Size(label));
  term.tensor = ExpandTo(term.tensor, whole);
  Shape shape = Sizes(term, batch);
  shape.insert(shape.end(), {NumElements(Sizes(term, rows)), NumElements(Sizes(term, columns))});
  return ReshapeTo(InOrder(term, Join({batch, rows, columns})), shape);
}

// The product of two terms, summed over the labels that are not `needed`, as one matmul.
Term Contract(Term a, Term b, const Labels& needed) {
  a = Keep(a, Join({needed, b.labels}));
  b = Keep(b, Join({needed, a.labels}));
  const Labels shared = Filter(a.labels, b.labels, true);
  const Labels batch = Filter(shared, needed, true), inner = Filter(shared, needed, false);
  const Labels rows = Filter(a.labels, shared, false), columns = Filter(b.labels, shared, false);
  const Tensor left = AsMatrices(a, b, inner, batch, rows, inner);
  const Tensor right = AsMatrices(b, a, inner, batch, inner, columns);
  const Tensor product = inner.empty() ? left * right : matmul(left, right);
  const int64_t first = std::ssize(batch);
  const Shape shape = Splice(Splice(product.shape(), first + 1, first + 2, Sizes(b, columns)),
                             first, first + 1, Sizes(a, rows));
  return {ReshapeTo(product, shape), Join({batch, rows, columns})};
}

Tensor Evaluate(const std::vector<Term>& terms, const Labels& output) {
  std::map<int64_t, size_t> last_use;
  for (size_t i = 0; i < terms.size(); ++i) {
    for (const int64_t label : terms[i].labels) last_use[label] = i;
  }
  Term total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = output;
    for (const auto& [label, last] : last_use) {
      if (last > i) needed.push_back(label);
    }
    total = Contract(total, terms[i], needed);
  }
  return InOrder(Keep(total, output), output);
}

constexpr std::string_view kEllipsis = "...";

// `unnamed` is the number of dimensions that "..." stands for.
Labels ReadSubscripts(std::string_view text, int64_t unnamed) {
  const size_t ellipsis = text.find(kEllipsis);
  Labels labels;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == ellipsis) {
      labels = Join({labels, DimRange(-std::max<int64_t>(unnamed, 0), 0)});
      i += kEllipsis.size() - 1;
    } else if (absl::ascii_isalpha(text[i])) {
      labels.push_back(text[i]);
    } else {
      Fail("the subscripts '", text, "' must be letters, with '...' at most once");
    }
  }
  return labels;
}

// With no "->", the output has the unnamed dimensions, and then the letters that appear once.
Labels ImplicitOutput(const std::map<int64_t, int64_t>& uses, int64_t unnamed) {
  Labels output = DimRange(-unnamed, 0);
  for (const auto& [label, count] : uses) {
    if (label > 0 && count == 1) output.push_back(label);
  }
  return output;
}

Tensor Einsum(const std::string& equation, const std::vector<Tensor>& operands) {
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(equation, {{" ", ""}}), absl::MaxSplits("->", 1));
  const std::vector<std::string_view> subscripts = absl::StrSplit(sides[0], ',');
  if (subscripts.size() != operands.size()) {
    Fail("'", equation, "' is for ", subscripts.size(), " operands, not ", operands.size());
  }
  std::vector<Term> terms;
  std::map<int64_t, int64_t> uses;
  int64_t unnamed = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t rank = operands[i].dim(),
                  rest = rank - std::ssize(ReadSubscripts(subscripts[i], 0));
    const Labels labels = ReadSubscripts(subscripts[i], rest);
    if (std::ssize(labels) != rank)
      Fail("the subscripts '", subscripts[i], "' do not fit rank ", rank);
    unnamed = std::max(unnamed, rest);
    for (const int64_t label : labels) ++uses[label];
    terms.push_back(WithoutRepeats({operands[i], labels}));
  }
  const Labels output =
      sides.size() == 1 ? ImplicitOutput(uses, unnamed) : ReadSubscripts(sides[1], unnamed);
  for (const int64_t label : output) {
    if (!uses.contains(label) || std::ranges::count(output, label) > 1) {
      Fail("each subscript of the output of '", equation,
           "' must appear once there, and in an operand");
    }
  }
  return Evaluate(terms, output);
}

Tensor Tensordot(const Tensor& a, const Tensor& b, const Dims& dims_a, const Dims& dims_b) {
  if (dims_a.size() != dims_b.size()) Fail("the two lists of dimensions differ in length");
  WrapDims(dims_a, a.dim());
  WrapDims(dims_b, b.dim());
  const Labels left = DimRange(0, a.dim());
  Labels right = DimRange(a.dim(), a.dim() + b.dim());
  for (size_t i = 0; i < dims_a.size(); ++i)
    right[WrapDim(dims_b[i], b.dim())] = WrapDim(dims_a[i], a.dim());
  return Evaluate({{a, left}, {b, right}},
                  Join({Filter(left, right, false), Filter(right, left, false)}));
}

ISOTRACE_EARLY const CompositeOp kEinsum("einsum(str equation, Tensor[] tensors)", Einsum);
ISOTRACE_EARLY const CompositeOp kTensordot(
    "tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other)", Tensordot);

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands,
              std::source_location site) {
  return Apply(kEinsum, std::string(equation), operands, site);
}
Tensor tensordot(const Operand& a, const Operand& b, const DimList& dims_a, const DimList& dims_b) {
  return Apply(kTensordot, a, b, dims_a, dims_b);
}

}  // namespace isotrace
