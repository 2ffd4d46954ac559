#include "isotrace/formats/pt2/advice.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace isotrace::pt2 {
namespace {

constexpr std::string_view kDecompose = "call run_decompositions() before saving";

// The overloads with no binding that PyTorch's default table turns into bound ones, whatever their
// arguments. It keeps most others, or turns them into more that have no binding.
constexpr std::string_view kDecomposed[] = {
    "_chunk_cat",
    "addr",
    "addr_",
    "block_diag",
    "chain_matmul",
    "column_stack",
    "combinations",
    "cumulative_trapezoid.dx",
    "cumulative_trapezoid.x",
    "flatten_dense_tensors",
    "gradient.scalarint",
    "heaviside",
    "heaviside_",
    "isreal",
    "linalg_multi_dot",
    "linalg_vander",
    "linspace.Scalar_Tensor",
    "linspace.Tensor_Scalar",
    "linspace.Tensor_Tensor",
    "logaddexp2",
    "logspace.Scalar_Tensor",
    "logspace.Tensor_Scalar",
    "logspace.Tensor_Tensor",
    "multilabel_margin_loss",
    "multilabel_margin_loss_forward",
    "nanmean",
    "nanquantile",
    "nanquantile.scalar",
    "nansum",
    "pad_sequence",
    "quantile",
    "quantile.scalar",
    "renorm",
    "renorm_",
    "rot90",
    "special_entr",
    "special_ndtr",
    "special_xlog1py",
    "special_xlog1py.other_scalar",
    "special_xlog1py.self_scalar",
    "special_xlogy.other_scalar",
    "special_xlogy.self_scalar",
    "tensor_split.tensor_indices_or_sections",
    "trapezoid.dx",
    "trapezoid.x",
    "trapz.dx",
    "trapz.x",
    "vander",
};

}  // namespace

std::string_view AdviceOnOverload(std::string_view name) {
  if (name.starts_with("complex::"))
    return "it takes no complex tensor; compute with the real and imaginary parts";
  if (absl::StrContains(name, "::")) {
    return "the archive holds no code for an op outside ATen; write it with ATen ops";
  }
  return std::ranges::count(kDecomposed, absl::StripSuffix(name, ".default")) > 0
             ? kDecompose
             : "write it with other ops in the model";
}

std::string_view AdviceOnHigherOrderOp(std::string_view name) {
  if (name == "associative_scan") return "use scan, or an op such as cumsum";
  if (name == "flex_attention") return "use scaled_dot_product_attention with a mask";
  if (name.starts_with("auto_functionalized") || name == "with_effects")
    return "write the op that it wraps with ATen ops that have no side effects";
  return "write its body in the model, with torch.cond, while_loop, scan or map for control flow";
}

std::string_view AdviceOnFunction(std::string_view target) {
  if (absl::StrContains(target, "._functorch.")) return kDecompose;
  return "compute it on a tensor";
}

}  // namespace isotrace::pt2
