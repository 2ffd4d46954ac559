// Views of parts of a tensor.
#include <optional>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

using enum Aliasing;
using Parts = std::vector<Tensor>;

int64_t DimOrFirst(const Call& c) { return c.integer("dim", 0); }

// It may be a tensor of one integer.
SymInt Start(const Call& c) {
  const Tensor start = c.tensor("start");
  return start.type().is_number() ? c.size("start") : item(start);
}

Tensor Span(const Call& c, int64_t step) {
  return slice(c.tensor("self"), DimOrFirst(c), c.optional_size("start"), c.optional_size("end"),
               step);
}

Result Slice(const Call& c) {
  if (!c.computed({"step"})) return Span(c, c.integer("step", 1));
  const Tensor span = Span(c, 1);
  return index_select(span, DimOrFirst(c), Steps(span.size(DimOrFirst(c)), c.size("step")));
}

Tensor SliceScatter(const Call& c, const Tensor& source) {
  const auto write = [&](const Tensor& part, int64_t step) {
    return slice_scatter(c.tensor("self"), part, DimOrFirst(c), c.optional_size("start"),
                         c.optional_size("end"), step);
  };
  if (!c.computed({"step"})) return write(source, c.integer("step", 1));
  const Tensor span = Span(c, 1), places = Steps(span.size(DimOrFirst(c)), c.size("step"));
  return write(index_copy(span, DimOrFirst(c), places, to(source, span.dtype())), 1);
}

Parts Split(const Call& c) { return split(c.tensor("self"), c.size("split_size"), DimOrFirst(c)); }
Parts Chunk(const Call& c) { return chunk(c.tensor("self"), c.integer("chunks"), DimOrFirst(c)); }
Parts SplitWithSizes(const Call& c) {
  const Shape sizes = c.shape(c.has("split_size") ? "split_size" : "split_sizes");
  return split_with_sizes(c.tensor("self"), sizes, DimOrFirst(c));
}

// For parts that follow one another along `dim`.
template <Parts (*kSplit)(const Call&)>
Binding Adjoining(std::string_view names) {
  return {names, [](const Call& c) -> Result { return kSplit(c); }, kView,
          [](const Call& c, size_t result, const Tensor& changed) {
            const int64_t dim = DimOrFirst(c);
            const Parts parts = kSplit(c);
            SymInt start;
            for (size_t i = 0; i < result; ++i) start += parts[i].size(dim);
            return slice_scatter(c.tensor("self"), changed, dim, start, start + changed.size(dim));
          }};
}

// Into `sections` parts, of which the first are longer by 1, or else before each of `indices`.
Parts SplitAt(const Call& c, int64_t dim) {
  const Tensor x = c.tensor("self");
  Shape cuts;
  const Tensor given = c.optional_tensor("tensor_indices_or_sections");
  if (given.defined() && given.dim() > 0) {
    for (const Tensor& cut : unbind(given, 0)) cuts.push_back(item(cut));
  } else if (given.defined() || c.has("sections")) {
    // Only the archive can tell how many results data asks for.
    const int64_t sections = given.defined() ? c.result_count() : c.integer("sections");
    if (given.defined()) Check(item(given) == sections);
    if (sections < 1) Fail("it cannot make ", sections, " sections");
    limits::kPieces.Check(sections);
    for (int64_t i = 1; i < sections; ++i) {
      cuts.push_back(x.size(dim) / sections * i + sym_min(x.size(dim) % sections, i));
    }
  } else {
    cuts = c.shape("indices");
  }
  Parts parts;
  std::optional<SymInt> start;
  for (const SymInt& cut : cuts) {
    parts.push_back(slice(x, dim, start, cut));
    start = cut;
  }
  parts.push_back(slice(x, dim, start));
  return parts;
}

const Family kParts = {
    {"slice.Tensor", Slice, kView,
     [](const Call& c, size_t /*result*/, const Tensor& changed) {
       return SliceScatter(c, changed);
     }},
    {"slice_scatter", [](const Call& c) -> Result { return SliceScatter(c, c.tensor("src")); }},
    {"select.int",
     [](const Call& c) -> Result {
       return select(c.tensor("self"), DimOrFirst(c), c.size("index"));
     },
     kView,
     [](const Call& c, size_t /*result*/, const Tensor& changed) {
       return select_scatter(c.tensor("self"), changed, DimOrFirst(c), c.size("index"));
     }},
    {"narrow narrow.Tensor",
     [](const Call& c) -> Result {
       return narrow(c.tensor("self"), DimOrFirst(c), Start(c), c.size("length"));
     },
     kView,
     [](const Call& c, size_t /*result*/, const Tensor& changed) {
       const Tensor x = c.tensor("self");
       const SymInt start = Start(c) % sym_max(x.size(DimOrFirst(c)), 1);
       return slice_scatter(x, changed, DimOrFirst(c), start, start + c.size("length"));
     }},
    {"diagonal",
     [](const Call& c) -> Result {
       return diagonal(c.tensor("self"), c.integer("offset", 0), c.integer("dim1", 0),
                       c.integer("dim2", 1));
     },
     kView,
     [](const Call& c, size_t /*result*/, const Tensor& changed) {
       return diagonal_scatter(c.tensor("self"), changed, c.integer("offset", 0),
                               c.integer("dim1", 0), c.integer("dim2", 1));
     }},
    {"linalg_diagonal",
     [](const Call& c) -> Result {
       return diagonal(c.tensor("A"), c.integer("offset", 0), c.integer("dim1", -2),
                       c.integer("dim2", -1));
     },
     kView},

    Adjoining<Split>("split.Tensor unsafe_split.Tensor"),
    Adjoining<Chunk>("chunk unsafe_chunk"),
    Adjoining<SplitWithSizes>("split_with_sizes unsafe_split_with_sizes split.sizes split"),
    {"unbind.int", [](const Call& c) -> Result { return unbind(c.tensor("self"), DimOrFirst(c)); },
     kView,
     [](const Call& c, size_t result, const Tensor& changed) {
       return select_scatter(c.tensor("self"), changed, DimOrFirst(c), result);
     }},
    {"tensor_split.sections tensor_split.indices tensor_split.tensor_indices_or_sections",
     [](const Call& c) -> Result { return SplitAt(c, DimOrFirst(c)); }, kView},
    {"vsplit.int vsplit.array", [](const Call& c) -> Result { return SplitAt(c, 0); }, kView},
    {"hsplit.int hsplit.array",
     [](const Call& c) -> Result { return SplitAt(c, c.tensor("self").dim() == 1 ? 0 : 1); },
     kView},
    {"dsplit.int dsplit.array", [](const Call& c) -> Result { return SplitAt(c, 2); }, kView},
};

}  // namespace
}  // namespace isotrace::aten
