// Ops whose results share memory with their argument.
#include <algorithm>
#include <numeric>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

using enum Aliasing;

Tensor Self(const Call& c) { return c.tensor("self"); }

Result Same(const Call& c) { return Self(c); }
Tensor SameBack(const Call& /*call*/, size_t /*result*/, const Tensor& changed) { return changed; }

Tensor ReshapeBack(const Call& c, size_t /*result*/, const Tensor& changed) {
  return reshape(changed, Self(c).shape());
}

// For an op that is its own inverse.
template <Tensor (*kSwap)(const Call&, const Tensor&)>
Binding Swap(std::string_view names) {
  return {
      names, [](const Call& c) -> Result { return kSwap(c, Self(c)); }, kView,
      [](const Call& c, size_t /*result*/, const Tensor& changed) { return kSwap(c, changed); }};
}

// A tensor of rank 0 accepts the dimensions 0 and -1.
Tensor SwapDims(const Tensor& x, int64_t a, int64_t b) {
  return x.dim() == 0 ? x : transpose(x, a, b);
}
Tensor Transpose(const Call& c, const Tensor& x) {
  return SwapDims(x, c.integer("dim0"), c.integer("dim1"));
}
Tensor SwapAxes(const Call& c, const Tensor& x) {
  return SwapDims(x, c.integer("axis0"), c.integer("axis1"));
}
Tensor TransposeMatrices(const Call& /*call*/, const Tensor& x) {
  return x.dim() < 2 ? x : transpose(x, -2, -1);
}
Tensor ReverseDims(const Call& /*call*/, const Tensor& x) {
  Dims order(x.dim());
  std::iota(order.rbegin(), order.rend(), 0);
  return permute(x, order);
}

Tensor PermuteBack(const Call& c, size_t /*result*/, const Tensor& changed) {
  const Dims order = c.dims("dims");
  Dims inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[WrapDim(order[i], changed.dim())] = i;
  return permute(changed, inverse);
}

Tensor AtLeast(int64_t rank, Tensor x) {
  if (x.dim() == 0) x = unsqueeze(x, 0);
  if (x.dim() == 1 && rank >= 2) x = unsqueeze(x, 0);
  return x.dim() == 2 && rank == 3 ? unsqueeze(x, -1) : x;
}

template <int64_t kRank>
Result AtLeast(const Call& c) {
  std::vector<Tensor> tensors = c.tensors(c.has("tensors") ? "tensors" : "self");
  for (Tensor& tensor : tensors) tensor = AtLeast(kRank, tensor);
  return tensors;
}

const Family kReshapes = {
    {"view _unsafe_view", [](const Call& c) -> Result { return view(Self(c), c.shape("size")); },
     kView, ReshapeBack},
    {"view.dtype", [](const Call& c) -> Result { return Reinterpret(Self(c), c.dtype("dtype")); },
     kView,
     [](const Call& c, size_t /*result*/, const Tensor& changed) {
       return Reinterpret(changed, Self(c).dtype());
     }},
    {"view_as", [](const Call& c) -> Result { return view(Self(c), c.tensor("other").shape()); },
     kView, ReshapeBack},
    {"_reshape_alias",
     [](const Call& c) -> Result {
       c.Ignore({"stride"});
       return reshape(Self(c), c.shape("size"));
     },
     kView, ReshapeBack},
    {"reshape", [](const Call& c) -> Result { return reshape(Self(c), c.shape("shape")); },
     kReshape},
    {"reshape_as",
     [](const Call& c) -> Result { return reshape(Self(c), c.tensor("other").shape()); }, kReshape},
    {"flatten.using_ints ravel",
     [](const Call& c) -> Result {
       return flatten(Self(c), c.integer("start_dim", 0), c.integer("end_dim", -1));
     },
     kReshape},
    {"unflatten.int",
     [](const Call& c) -> Result { return unflatten(Self(c), c.integer("dim"), c.shape("sizes")); },
     kView, ReshapeBack},
    {"squeeze", [](const Call& c) -> Result { return squeeze(Self(c)); }, kView, ReshapeBack},
    {"squeeze.dim squeeze.dims",
     [](const Call& c) -> Result {
       const Dims dims = c.dims("dim");
       const Tensor x = Self(c);
       return dims.empty() ? x : squeeze(x, dims);
     },
     kView, ReshapeBack},
    {"unsqueeze", [](const Call& c) -> Result { return unsqueeze(Self(c), c.integer("dim")); },
     kView, ReshapeBack},
    {"atleast_1d atleast_1d.Sequence", AtLeast<1>, kView},
    {"atleast_2d atleast_2d.Sequence", AtLeast<2>, kView},
    {"atleast_3d atleast_3d.Sequence", AtLeast<3>, kView},
};

const Family kPermutations = {
    {"permute", [](const Call& c) -> Result { return permute(Self(c), c.dims("dims")); }, kView,
     PermuteBack},
    Swap<Transpose>("transpose.int transpose_ swapdims"),
    Swap<SwapAxes>("swapaxes"),
    Swap<TransposeMatrices>("t mT"),
    Swap<ReverseDims>("numpy_T"),
    {"movedim.int movedim.intlist moveaxis.int moveaxis.intlist",
     [](const Call& c) -> Result {
       return movedim(Self(c), c.dims("source"), c.dims("destination"));
     },
     kView,
     [](const Call& c, size_t /*result*/, const Tensor& changed) {
       return movedim(changed, c.dims("destination"), c.dims("source"));
     }},
};

const Family kIdentities = {
    {"alias lift_fresh lift resolve_conj resolve_neg", Same, kView, SameBack},
    {"_neg_view", [](const Call& c) -> Result { return -Self(c); }, kView,
     [](const Call& /*call*/, size_t /*result*/, const Tensor& changed) { return -changed; }},
    {"positive", Same, kIfSame},
    {"requires_grad_",
     [](const Call& c) -> Result {
       c.Ignore({"requires_grad"});
       return Self(c);
     },
     kIfSame},
    {"detach data", [](const Call& c) -> Result { return detach(Self(c)); }, kView, SameBack},
};

// These may show an element more than once.
const Family kOverlapping = {
    {"expand broadcast_to",
     [](const Call& c) -> Result {
       c.Ignore({"implicit"});
       return expand(Self(c), c.shape("size"));
     },
     kView},
    {"expand_as",
     [](const Call& c) -> Result { return expand(Self(c), c.tensor("other").shape()); }, kView},
    {"unfold",
     [](const Call& c) -> Result {
       return unfold(Self(c), c.integer("dimension"), c.size("size"), c.integer("step"));
     },
     kView},
    // For these two, the reader passes the storage as `self`.
    {"as_strided",
     [](const Call& c) -> Result {
       return as_strided(Self(c), c.shape("size"), c.shape("stride"), c.size("storage_offset"));
     },
     kView},
    {"as_strided_scatter",
     [](const Call& c) -> Result {
       return as_strided_scatter(Self(c), c.tensor("src"), c.shape("size"), c.shape("stride"),
                                 c.size("storage_offset"));
     }},
};

}  // namespace
}  // namespace isotrace::aten
