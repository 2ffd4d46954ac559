// Ops that combine or order elements.
#include <cmath>
#include <tuple>

#include "isotrace/formats/aten/adapters.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/bits.h"
#include "isotrace/tracer/ops/statistics.h"

namespace isotrace::aten {
namespace {

// A `dtype` argument is that of the operand and of the result.
Tensor InDType(const Call& c, const Tensor& x) { return to(x, c.dtype("dtype", x.dtype())); }
Tensor Reduced(const Call& c) { return InDType(c, c.tensor("self")); }

template <Tensor (*kReduce)(const Operand&, const DimList&, bool)>
Result Reduce(const Call& c) {
  return InDType(c, kReduce(Reduced(c), Along(c), Keepdim(c)));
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
  return kSpread(IsComplex(c.tensor("self").dtype()) ? c.tensor("self") : Terms(c), Along(c),
                 correction, Keepdim(c));
}

// ATen updates this mean as it goes, so unlike that of `mean` it survives a sum that overflows.
template <Tensor (*kSpread)(const Operand&, const DimList&, const Scalar&, bool)>
Result SpreadAndMean(const Call& c) {
  const Tensor x = c.tensor("self"), plain = mean(x, Along(c), Keepdim(c));
  const Tensor rescaled = mean(x * 0x1p-64, Along(c), Keepdim(c)) * 0x1p64;
  return {Spread<kSpread>(c).values[0], where(isfinite(plain), plain, rescaled)};
}

Result Histc(const Call& c) {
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

// A result that is not asked for is empty, except along a dimension.
Result Distinct(const Call& c, const std::tuple<Tensor, Tensor, Tensor>& all) {
  c.Ignore({"sorted"});
  const auto asked = [&](std::string_view name, const Tensor& result) {
    return c.boolean(name, false) || c.has("dim") ? result : zeros({0}, DType::kInt64);
  };
  const auto& [values, inverse, counts] = all;
  return {values, asked("return_inverse", inverse), asked("return_counts", counts)};
}

// The median of nothing is NaN.
template <decltype(median) kMedian>
Result MedianOfAll(const Call& c) {
  const Tensor x = flatten(c.tensor("self"));
  return x.size(0).Is(0) ? full({}, std::nan(""), x.dtype()) : kMedian(x, 0, false).first;
}

Result IsIn(const Call& c) {
  c.Ignore({"assume_unique"});
  const Tensor found = isin(c.tensor(c.has("element") ? "element" : "elements"),
                            c.tensor(c.has("test_element") ? "test_element" : "test_elements"));
  return c.boolean("invert", false) ? !found : found;
}

const Family kReductions = {
    {"sum sum.dim_IntList", Accumulate<sum>},
    {"prod prod.dim_int", Accumulate<prod>},
    {"mean mean.dim", Accumulate<mean>},
    {"nansum", Accumulate<nansum>},
    {"nanmean", Accumulate<nanmean>},
    {"hash_tensor",
     [](const Call& c) -> Result {
       if (c.integer("mode", 0) != 0) Refuse("a mode other than 0", "leave it at its default");
       return hash_tensor(c.tensor("self"), Along(c), Keepdim(c));
     }},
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
    {"median", MedianOfAll<median>},
    {"nanmedian", MedianOfAll<nanmedian>},
    {"nanmedian.dim",
     [](const Call& c) -> Result {
       return nanmedian(c.tensor("self"), c.integer("dim"), Keepdim(c));
     }},
    {"mode",
     [](const Call& c) -> Result {
       return mode(c.tensor("self"), c.integer("dim", -1), Keepdim(c));
     }},
    {"msort", [](const Call& c) -> Result { return sort(c.tensor("self"), 0).first; }},
    {"searchsorted.Tensor searchsorted.Scalar", SearchSorted},
    {"bucketize.Tensor bucketize.Scalar",
     [](const Call& c) -> Result { return Search(c, c.tensor("boundaries")); }},
    {"isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor", IsIn},
    {"histc", Histc},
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
    {"unique_dim",
     [](const Call& c) -> Result {
       return Distinct(c, unique_dim(c.tensor("self"), c.integer("dim")));
     }},
    {"unique_consecutive unique_dim_consecutive",
     [](const Call& c) -> Result {
       return Distinct(c, c.has("dim") ? unique_dim(c.tensor("self"), c.integer("dim"), true)
                                       : unique_consecutive(c.tensor("self")));
     }},
};

}  // namespace
}  // namespace isotrace::aten
