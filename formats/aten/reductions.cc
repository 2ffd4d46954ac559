// Ops that combine or order elements.
#include <cmath>
#include <tuple>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

DimList Along(const Call& c) { return c.dims("dim", {}); }
bool Keepdim(const Call& c) { return c.boolean("keepdim", false); }

// A `dtype` argument is that of the operand and of the result.
Tensor InDType(const Call& c, const Tensor& x) { return to(x, c.dtype("dtype", x.dtype())); }
Tensor Self(const Call& c) { return InDType(c, c.tensor("self")); }

template <Tensor (*kReduce)(const Operand&, const DimList&, bool)>
Result Reduce(const Call& c) {
  return InDType(c, kReduce(Self(c), Along(c), Keepdim(c)));
}

// For these ops, the dtype of `out` is that of the arithmetic too.
DType Accumulator(const Call& c, DType otherwise) {
  return c.dtype("dtype", c.dtype("out", otherwise));
}
Tensor Terms(const Call& c) {
  const Tensor x = c.tensor("self");
  return to(x, Accumulator(c, x.dtype()));
}
Tensor Total(const Call& c, const Tensor& x) { return to(x, Accumulator(c, x.dtype())); }

template <Tensor (*kReduce)(const Operand&, const DimList&, bool)>
Result Accumulate(const Call& c) {
  return Total(c, kReduce(Terms(c), Along(c), Keepdim(c)));
}

// For these, unlike the others, a list that is given and empty names no dimension.
template <Tensor (*kReduce)(const Operand&, const DimList&, bool)>
Result Truth(const Call& c) {
  if (!c.has("dim") || !Along(c).empty()) return Reduce<kReduce>(c);
  c.Ignore({"keepdim"});
  return kReduce(unsqueeze(c.tensor("self"), 0), 0, false);
}

template <Tensor (*kSpread)(const Operand&, const DimList&, const Scalar&, bool)>
Result Spread(const Call& c) {
  const Scalar correction = c.scalar("correction", c.boolean("unbiased", true) ? 1 : 0);
  return kSpread(Terms(c), Along(c), correction, Keepdim(c));
}

// ATen updates this mean as it goes, so unlike that of `mean` it survives a sum that overflows.
template <Tensor (*kSpread)(const Operand&, const DimList&, const Scalar&, bool)>
Result SpreadAndMean(const Call& c) {
  const Tensor x = c.tensor("self"), plain = mean(x, Along(c), Keepdim(c));
  const Tensor rescaled = mean(x * 0x1p-64, Along(c), Keepdim(c)) * 0x1p64;
  return {Spread<kSpread>(c).values[0], where(isfinite(plain), plain, rescaled)};
}

// Of the order that the argument `name` gives.
Tensor Norm(const Call& c, const Tensor& x, std::string_view name) {
  if (!c.computed({name})) return linalg_vector_norm(x, c.real(name, 2), Along(c), Keepdim(c));
  const Tensor sizes = abs(Wide(x)), order = ScalarLike(sizes, c, name);
  const auto total = [&](const Tensor& terms) { return sum(terms, Along(c), Keepdim(c)); };
  const Tensor norm = where(order == 0, total(x != 0), pow(total(pow(sizes, order)), 1 / order));
  if (c.tensor(name).type().is_number()) return to(norm, x.dtype());
  // Only a float can be infinite.
  const Tensor side = sign(order), extreme = amax(sizes * side, Along(c), Keepdim(c)) * side;
  return to(where(isinf(order), extreme, norm), x.dtype());
}

// An order of 1 or -1 compares the sums of the columns, and an infinite one those of the rows.
Result MatrixNorm(const Call& c) {
  const Tensor x = Self(c);
  const Dims dims = c.dims("dim", {-2, -1});
  if (dims.size() != 2) Fail("a norm of matrices needs 2 dimensions");
  const bool named = !c.has("ord") || c.is_string("ord");
  if (named && c.string("ord", "fro") == "fro") return linalg_vector_norm(x, 2, dims, Keepdim(c));
  const double ord = named ? 2 : c.real("ord");
  if (std::abs(ord) != 1 && !std::isinf(ord))
    Refuse("an order that needs singular values", "use 'fro', 1 or inf");
  const Tensor sums = linalg_vector_norm(x, 1, dims[std::isinf(ord) ? 1 : 0], true);
  // The norm of an empty matrix is 0.
  if (ord > 0 && sums.numel().Is(0)) return sum(sums, dims, Keepdim(c));
  return (ord > 0 ? amax : amin)(sums, dims, Keepdim(c));
}

// With an order and two dimensions, this is a norm of matrices.
Result LinalgNorm(const Call& c) {
  const int64_t rank = Along(c).empty() ? c.tensor("self").dim() : std::ssize(Along(c));
  return c.has("ord") && rank != 1 ? MatrixNorm(c) : Norm(c, Self(c), "ord");
}

Result Histogram(const Call& c) {
  const Tensor x = c.tensor("self");
  const int64_t bins = c.integer("bins", 100);
  if (!c.computed({"min", "max"})) return histc(x, bins, c.real("min", 0), c.real("max", 0));
  // Each element becomes its place among the bins. Equal bounds stand for those of the data.
  const Tensor wide = Wide(x), low = ScalarLike(wide, c, "min"), high = ScalarLike(wide, c, "max");
  const Tensor places = minimum((wide - low) * bins / (high - low), bins);
  const Tensor counts = histc(where(wide <= high, places, -1), bins, 0, static_cast<double>(bins));
  return where(low == high, histc(x, bins, 0, 0), to(counts, x.dtype()));
}

Result Search(const Call& c, const Tensor& sorted) {
  const bool right = c.boolean("right", false), side_is_right = c.string("side", "") == "right";
  const Tensor places = searchsorted(sorted, c.tensor("self"), right || side_is_right);
  return to(places, c.boolean("out_int32", false) ? DType::kInt32 : DType::kInt64);
}

Result SearchSorted(const Call& c) {
  const Tensor sequence = c.tensor("sorted_sequence");
  return Search(c, c.has("sorter") ? gather(sequence, -1, c.tensor("sorter")) : sequence);
}

// A result that is not asked for is empty.
Result Distinct(const Call& c, const std::tuple<Tensor, Tensor, Tensor>& all) {
  c.Ignore({"sorted"});
  const auto asked = [&](std::string_view name, const Tensor& result) {
    return c.boolean(name, false) ? result : zeros({0}, DType::kInt64);
  };
  const auto& [values, inverse, counts] = all;
  return {values, asked("return_inverse", inverse), asked("return_counts", counts)};
}

// The median of nothing is NaN.
Result MedianOfAll(const Call& c) {
  const Tensor x = flatten(c.tensor("self"));
  return x.size(0).Is(0) ? full({}, std::nan(""), x.dtype()) : median(x, 0).first;
}

Result IsIn(const Call& c) {
  c.Ignore({"assume_unique"});
  const Tensor found = isin(c.tensor(c.has("element") ? "element" : "elements"),
                            c.tensor(c.has("test_element") ? "test_element" : "test_elements"));
  return c.boolean("invert", false) ? !found : found;
}

const Family kReductions = {
    {"sum sum.dim_IntList sum.IntList_out", Accumulate<sum>},
    {"prod prod.dim_int prod.int_out", Accumulate<prod>},
    {"mean mean.dim mean.dtype_out", Accumulate<mean>},
    {"amax max", Reduce<amax>},
    {"amin min", Reduce<amin>},
    {"logsumexp special_logsumexp", Accumulate<logsumexp>},
    {"any any.dim any.dims", Truth<any>},
    {"all all.dim all.dims", Truth<all>},
    {"var var.dim var.correction", Spread<var>},
    {"std std.dim std.correction", Spread<std>},
    {"var_mean var_mean.dim var_mean.correction", SpreadAndMean<var>},
    {"std_mean std_mean.dim std_mean.correction", SpreadAndMean<std>},
    {"aminmax",
     [](const Call& c) -> Result {
       return {Reduce<amin>(c).values[0], Reduce<amax>(c).values[0]};
     }},
    {"count_nonzero count_nonzero.dim_IntList",
     [](const Call& c) -> Result { return count_nonzero(c.tensor("self"), Along(c)); }},
    {"sum_to_size",
     [](const Call& c) -> Result { return sum_to_size(c.tensor("self"), c.shape("size")); },
     Aliasing::kIfSame},
    {"linalg_vector_norm", [](const Call& c) -> Result { return Norm(c, Self(c), "ord"); }},
    {"linalg_norm", LinalgNorm},
    {"linalg_matrix_norm linalg_matrix_norm.str_ord linalg_norm.ord_str", MatrixNorm},
    {"norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dtype norm.ScalarOpt_dim_dtype "
     "frobenius_norm.dim",
     [](const Call& c) -> Result { return Norm(c, Terms(c), "p"); }},
    {"cumsum",
     [](const Call& c) -> Result { return Total(c, cumsum(Terms(c), c.integer("dim"))); }},
    {"cumprod",
     [](const Call& c) -> Result { return Total(c, cumprod(Terms(c), c.integer("dim"))); }},
    {"argmax",
     [](const Call& c) -> Result {
       return argmax(c.tensor("self"), c.optional_integer("dim"), Keepdim(c));
     }},
    {"argmin",
     [](const Call& c) -> Result {
       return argmin(c.tensor("self"), c.optional_integer("dim"), Keepdim(c));
     }},
    {"max.dim",
     [](const Call& c) -> Result { return max(c.tensor("self"), c.integer("dim"), Keepdim(c)); }},
    {"min.dim",
     [](const Call& c) -> Result { return min(c.tensor("self"), c.integer("dim"), Keepdim(c)); }},
    // Our order is always stable and sorted.
    {"sort sort.stable",
     [](const Call& c) -> Result {
       c.Ignore({"stable"});
       return sort(c.tensor("self"), c.integer("dim", -1), c.boolean("descending", false));
     }},
    {"argsort argsort.stable",
     [](const Call& c) -> Result {
       c.Ignore({"stable"});
       return argsort(c.tensor("self"), c.integer("dim", -1), c.boolean("descending", false));
     }},
    {"topk",
     [](const Call& c) -> Result {
       c.Ignore({"sorted"});
       return topk(c.tensor("self"), c.size("k"), c.integer("dim", -1), c.boolean("largest", true));
     }},
    {"median", MedianOfAll},
    {"msort", [](const Call& c) -> Result { return sort(c.tensor("self"), 0).first; }},
    {"searchsorted.Tensor searchsorted.Scalar", SearchSorted},
    {"bucketize.Tensor bucketize.Scalar",
     [](const Call& c) -> Result { return Search(c, c.tensor("boundaries")); }},
    {"isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor", IsIn},
    {"histc", Histogram},
    {"bincount",
     [](const Call& c) -> Result {
       return bincount(c.tensor("self"), c.optional_tensor("weights"), c.size("minlength", 0));
     }},
    {"logcumsumexp _logcumsumexp",
     [](const Call& c) -> Result { return logcumsumexp(c.tensor("self"), c.integer("dim")); }},
    {"cummax", [](const Call& c) -> Result { return cummax(c.tensor("self"), c.integer("dim")); }},
    {"cummin", [](const Call& c) -> Result { return cummin(c.tensor("self"), c.integer("dim")); }},
    {"kthvalue",
     [](const Call& c) -> Result {
       return kthvalue(c.tensor("self"), c.size("k"), c.integer("dim", -1), Keepdim(c));
     }},
    {"median.dim",
     [](const Call& c) -> Result {
       return median(c.tensor("self"), c.integer("dim"), Keepdim(c));
     }},
    {"_unique2", [](const Call& c) -> Result { return Distinct(c, unique(c.tensor("self"))); }},
    {"unique_consecutive",
     [](const Call& c) -> Result { return Distinct(c, unique_consecutive(c.tensor("self"))); }},
    {"dist",
     [](const Call& c) -> Result { return Norm(c, c.tensor("self") - c.tensor("other"), "p"); }},
};

}  // namespace
}  // namespace isotrace::aten
