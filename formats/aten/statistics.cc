// Summaries of samples, and the calculus of sampled functions.
#include "isotrace/tracer/ops/statistics.h"
#include "isotrace/formats/aten/adapters.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/sampled.h"

namespace isotrace::aten {
namespace {

using List = std::vector<Tensor>;

template <bool kIgnoreNan>
Result Quantile(const Call& c) {
  const Tensor x = c.tensor("self"), q = c.tensor("q");
  const bool keepdim = Keepdim(c), whole = !c.has("dim");
  const Tensor y = quantile(whole ? flatten(x) : x, q, c.integer("dim", 0), keepdim && !whole,
                            c.string("interpolation", "linear"), kIgnoreNan);
  return whole && keepdim ? reshape(y, internal::Splice(Shape(x.dim(), 1), 0, 0, q.shape())) : y;
}

// For [..., coordinates] points. `bins` holds them, or their counts, or one count for all.
List Edges(const Call& c, const Tensor& points) {
  List edges = c.tensors("bins");
  const std::vector<double> range = c.reals("range");
  if (edges.empty() || !edges[0].type().is_number()) return edges;
  const Shape counts = c.shape("bins");
  edges.resize(points.size(-1).value());
  if ((counts.size() != 1 && counts.size() != edges.size()) ||
      (!range.empty() && range.size() != 2 * edges.size()))
    Fail("it needs bins and a range for each coordinate");
  for (size_t i = 0; i < edges.size(); ++i) {
    const auto end = [&](size_t which) {
      return range.empty() ? std::nullopt : std::optional(range[2 * i + which]);
    };
    edges[i] =
        histogram_bin_edges(select(points, -1, i), counts[i % counts.size()], end(0), end(1));
  }
  return edges;
}

Tensor Counts(const Call& c, const Tensor& points, const List& edges) {
  return histogramdd(points, edges, c.optional_tensor("weight"), c.boolean("density", false));
}

Result WithEdges(const Call& c, const Tensor& points, List edges) {
  edges.insert(edges.begin(), Counts(c, points, edges));
  return edges;
}

Result Histogram(const Call& c) {
  const Tensor points = unsqueeze(internal::AtLeastVector(c.tensor("self")), -1);
  if (c.has("bins")) return WithEdges(c, points, Edges(c, points));
  const std::vector<double> range = c.reals("range");
  return WithEdges(c, points,
                   {range.size() == 2 ? histogram_bin_edges(points, 100, range[0], range[1])
                                      : histogram_bin_edges(points, 100)});
}

Result SegmentReduce(const Call& c) {
  c.Ignore({"unsafe"});
  const std::string reduce = c.string("reduce");
  const Tensor offsets = c.has("offsets")
                             ? c.tensor("offsets")
                             : constant_pad_nd(cumsum(c.tensor("lengths"), -1), {1, 0});
  return segment_reduce(c.tensor("data"),
                        reduce == "max" || reduce == "min" ? "a" + reduce : reduce, offsets,
                        c.integer("axis", 0), c.optional_scalar("initial"));
}

template <decltype(trapezoid) kIntegral>
Result Integral(const Call& c) {
  return kIntegral(c.tensor("y"), c.has("x") ? c.tensor("x") : c.tensor("dx", 1),
                   c.integer("dim", -1));
}

Result Gradient(const Call& c) {
  const Tensor y = c.tensor("self");
  const Dims dims = c.dims("dim", internal::DimRange(0, y.dim()));
  const List spacings = c.has("spacing") ? c.tensors("spacing") : List{Tensor::Number(1)};
  if (spacings.size() != 1 && spacings.size() != dims.size())
    Fail("it needs a spacing for each dimension");
  List slopes;
  for (size_t i = 0; i < dims.size(); ++i)
    slopes.push_back(
        gradient(y, spacings[i % spacings.size()], dims[i], c.integer("edge_order", 1)));
  return slopes;
}

const Family kStatistics = {
    {"quantile quantile.scalar", Quantile<false>},
    {"nanquantile nanquantile.scalar", Quantile<true>},
    {"cov",
     [](const Call& c) -> Result {
       return cov(c.tensor("self"), c.integer("correction", 1), c.optional_tensor("fweights"),
                  c.optional_tensor("aweights"));
     }},
    {"corrcoef", Unary<corrcoef>},
    {"histogram.bin_ct histogram.bins_tensor", Histogram},
    {"histogramdd histogramdd.int_bins histogramdd.TensorList_bins",
     [](const Call& c) -> Result {
       return WithEdges(c, c.tensor("self"), Edges(c, c.tensor("self")));
     }},
    {"_histogramdd_from_bin_cts _histogramdd_from_bin_tensors",
     [](const Call& c) -> Result {
       return Counts(c, c.tensor("self"), Edges(c, c.tensor("self")));
     }},
    {"_histogramdd_bin_edges",
     [](const Call& c) -> Result {
       c.Ignore({"weight", "density"});
       return Edges(c, c.tensor("self"));
     }},
    {"segment_reduce", SegmentReduce},
    {"trapezoid.x trapezoid.dx trapz.x trapz.dx", Integral<trapezoid>},
    {"cumulative_trapezoid.x cumulative_trapezoid.dx", Integral<cumulative_trapezoid>},
    {"gradient.scalarint gradient.scalararray gradient.array gradient.scalarrayint "
     "gradient.scalarrayarray "
     "gradient.tensorarrayint gradient.tensorarray",
     Gradient},
};

}  // namespace
}  // namespace isotrace::aten
