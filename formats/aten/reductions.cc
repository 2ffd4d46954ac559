// Ops that combine or order elements.
#include <cmath>
#include <tuple>

#include "isotrace/formats/aten/binding.h"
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
  return kSpread(c.tensor("self"), Along(c), correction, Keepdim(c));
}

Result Norm(const Call& c, double ord) {
  return linalg_vector_norm(Self(c), ord, Along(c), Keepdim(c));
}

// With an order and two dimensions, this is a norm of matrices.
Result LinalgNorm(const Call& c) {
  const int64_t rank = Along(c).empty() ? c.tensor("self").dim() : std::ssize(Along(c));
  if (c.has("ord") && rank != 1) Refuse("an order for matrices", "call run_decompositions() first");
  return Norm(c, c.real("ord", 2));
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
    {"sum sum.dim_IntList", Reduce<sum>},
    {"prod prod.dim_int", Reduce<prod>},
    {"mean mean.dim", Reduce<mean>},
    {"amax max", Reduce<amax>},
    {"amin min", Reduce<amin>},
    {"logsumexp special_logsumexp", Reduce<logsumexp>},
    {"any any.dim any.dims", Truth<any>},
    {"all all.dim all.dims", Truth<all>},
    {"var var.dim var.correction", Spread<var>},
    {"std std.dim std.correction", Spread<std>},
    {"var_mean var_mean.dim var_mean.correction",
     [](const Call& c) -> Result { return {Spread<var>(c).values[0], Reduce<mean>(c).values[0]}; }},
    {"std_mean std_mean.dim std_mean.correction",
     [](const Call& c) -> Result { return {Spread<std>(c).values[0], Reduce<mean>(c).values[0]}; }},
    {"aminmax",
     [](const Call& c) -> Result {
       return {Reduce<amin>(c).values[0], Reduce<amax>(c).values[0]};
     }},
    {"count_nonzero count_nonzero.dim_IntList",
     [](const Call& c) -> Result { return count_nonzero(c.tensor("self"), Along(c)); }},
    {"sum_to_size",
     [](const Call& c) -> Result { return sum_to_size(c.tensor("self"), c.shape("size")); },
     Aliasing::kIfSame},
    {"linalg_vector_norm", [](const Call& c) -> Result { return Norm(c, c.real("ord", 2)); }},
    {"linalg_norm", LinalgNorm},
    {"norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dtype norm.ScalarOpt_dim_dtype "
     "frobenius_norm.dim",
     [](const Call& c) -> Result { return Norm(c, c.real("p", 2)); }},
    {"cumsum",
     [](const Call& c) -> Result { return InDType(c, cumsum(Self(c), c.integer("dim"))); }},
    {"cumprod",
     [](const Call& c) -> Result { return InDType(c, cumprod(Self(c), c.integer("dim"))); }},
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
    {"histc",
     [](const Call& c) -> Result {
       return histc(c.tensor("self"), c.integer("bins", 100), c.real("min", 0), c.real("max", 0));
     }},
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
     [](const Call& c) -> Result {
       return linalg_vector_norm(c.tensor("self") - c.tensor("other"), c.real("p", 2));
     }},
};

}  // namespace
}  // namespace isotrace::aten
