// Products of vectors, matrices and tensors.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"

namespace isotrace::aten {
namespace {

// The .dtype overloads give their sums unrounded.
Tensor Factor(const Call& c, std::string_view name) {
  const Tensor x = c.tensor(name);
  return to(x, c.dtype("out_dtype", x.dtype()));
}

Result AddProduct(const Call& c, decltype(addmm) op, const Tensor& a, const Tensor& b) {
  const Tensor x = Factor(c, "self");
  if (!c.computed({"beta", "alpha"})) return op(x, a, b, c.scalar("beta", 1), c.scalar("alpha", 1));
  // A factor of 0 drops its term, even a NaN.
  const auto term = [&](const Tensor& value, std::string_view name) {
    const Tensor factor = ScalarLike(value, c, name, 1);
    return where(factor == 0, 0, value * factor);
  };
  const Tensor wide = Wide(x), product = op(wide, Wide(a), Wide(b), 0, 1);
  return to(term(wide, "beta") + term(product, "alpha"), x.dtype());
}

Result AddBatches(const Call& c) {
  return AddProduct(c, addmm, flatten(transpose(c.tensor("batch1"), 0, 1), 1),
                    flatten(c.tensor("batch2"), 0, 1));
}

Result AddOuter(const Call& c) {
  const Tensor x = c.tensor("self"), a = c.tensor("vec1"), b = c.tensor("vec2");
  const DType dtype = internal::ResultType({x, a, b});
  const auto wide = [&](const Tensor& value) { return internal::Widen(value, dtype); };
  const Tensor beta = ScalarLike(wide(x), c, "beta", 1);
  return to(where(beta == 0, beta, wide(x) * beta) +
                outer(wide(a), wide(b)) * ScalarLike(beta, c, "alpha", 1),
            dtype);
}

// Each scale is one number, or one for each row of the first factor or column of the second.
Result ScaledMm(const Call& c) {
  c.Ignore({"use_fast_accum"});
  const auto scaled = [&](std::string_view name, std::string_view scale) {
    if (c.tensor(scale).dtype() != DType::kFloat32)
      Refuse("scales for blocks", "use one for each row");
    return to(c.tensor(name), DType::kFloat32) * c.tensor(scale);
  };
  const Tensor product = mm(scaled("self", "scale_a"), scaled("mat2", "scale_b"));
  return to(c.has("bias") ? product + c.tensor("bias") : product,
            c.dtype("out_dtype", c.tensor("self").dtype()));
}

Result Einsum(const Call& c) {
  // The order of the products changes only their rounding.
  c.Ignore({"path"});
  std::vector<Tensor> operands = c.tensors("tensors");
  // A sum within one operand widens integers, as `sum` does.
  if (c.recorded().is_tensor() && c.recorded().dtype() == DType::kInt64) {
    for (Tensor& x : operands) x = to(x, DType::kInt64);
  }
  return einsum(c.string("equation"), operands);
}

Result Inner(const Call& c) {
  const Tensor a = c.tensor("self"), b = c.tensor("other");
  return a.dim() == 0 || b.dim() == 0 ? a * b : tensordot(a, b, -1, -1);
}

// Without `dim`, it takes the first dimension of size 3.
Result Cross(const Call& c) {
  const Tensor x = c.tensor("self");
  int64_t dim = 0;
  while (!c.has("dim") && dim + 1 < x.dim() && x.size(dim) != 3) ++dim;
  return linalg_cross(x, c.tensor("other"), c.integer("dim", dim));
}

Result GroupedMm(const Call& c) {
  const Tensor a = c.tensor("self"), b = c.tensor("mat2");
  if (b.dim() != 3 || c.has("offs") != (a.dim() == 2))
    Refuse("groups of anything but rows", "multiply each group on its own");
  return to(c.has("offs") ? grouped_mm(a, b, c.tensor("offs")) : bmm(a, b),
            c.dtype("out_dtype", a.dtype()));
}

const Family kProducts = {
    {"matmul linalg_matmul",
     [](const Call& c) -> Result { return matmul(c.tensor("self"), c.tensor("other")); }},
    {"mm mm.dtype",
     [](const Call& c) -> Result { return mm(Factor(c, "self"), Factor(c, "mat2")); }},
    {"bmm bmm.dtype",
     [](const Call& c) -> Result { return bmm(Factor(c, "self"), Factor(c, "mat2")); }},
    {"mv", [](const Call& c) -> Result { return mv(c.tensor("self"), c.tensor("vec")); }},
    {"dot", [](const Call& c) -> Result { return dot(c.tensor("self"), c.tensor("tensor")); }},
    {"vdot",
     [](const Call& c) -> Result { return dot(conj(c.tensor("self")), c.tensor("other")); }},
    {"addmm addmm.dtype",
     [](const Call& c) { return AddProduct(c, addmm, Factor(c, "mat1"), Factor(c, "mat2")); }},
    {"baddbmm baddbmm.dtype",
     [](const Call& c) {
       return AddProduct(c, baddbmm, Factor(c, "batch1"), Factor(c, "batch2"));
     }},
    {"addmv", [](const Call& c) { return AddProduct(c, addmv, c.tensor("mat"), c.tensor("vec")); }},
    {"addbmm", AddBatches},
    {"addr", AddOuter},
    {"_scaled_mm", ScaledMm},
    {"outer ger",
     [](const Call& c) -> Result { return outer(c.tensor("self"), c.tensor("vec2")); }},
    {"inner", Inner},
    {"cross", Cross},
    {"linalg_cross",
     [](const Call& c) -> Result {
       return linalg_cross(c.tensor("self"), c.tensor("other"), c.integer("dim", -1));
     }},
    {"tensordot",
     [](const Call& c) -> Result {
       return tensordot(c.tensor("self"), c.tensor("other"), c.dims("dims_self"),
                        c.dims("dims_other"));
     }},
    {"einsum", Einsum},
    {"_grouped_mm", GroupedMm},
    // The same op, as the mixtures of experts of the transformers library export it on a CPU.
    {"transformers::grouped_mm_fallback",
     [](const Call& c) -> Result {
       return grouped_mm(c.tensor("input"), c.tensor("weight"), c.tensor("offs"));
     }},
    {"kron", [](const Call& c) -> Result { return kron(c.tensor("self"), c.tensor("other")); }},
    {"linalg_vecdot",
     [](const Call& c) -> Result {
       return to(sum(conj(c.tensor("x")) * c.tensor("y"), c.integer("dim", -1)),
                 c.tensor("x").dtype());
     }},
};

}  // namespace
}  // namespace isotrace::aten
