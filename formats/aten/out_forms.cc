#include "isotrace/formats/aten/out_forms.h"

#include <utility>

#include "absl/strings/strip.h"

namespace isotrace::aten {
namespace {

// Those whose names follow no rule.
constexpr std::pair<std::string_view, std::string_view> kIrregular[] = {
    {"_linalg_det.result", "_linalg_det"},
    {"_linalg_eigh.eigenvalues", "_linalg_eigh"},
    {"_linalg_slogdet.sign", "_linalg_slogdet"},
    {"_linalg_solve_ex.result", "_linalg_solve_ex"},
    {"_linalg_svd.U", "_linalg_svd"},
    {"all.all_out", "all"},
    {"any.all_out", "any"},
    {"bernoulli.float_out", "bernoulli.p"},
    {"div.out_mode", "div.Tensor_mode"},
    {"divide.out_mode", "div.Tensor_mode"},
    {"empty.out", "empty.memory_format"},
    {"frobenius_norm.out", "frobenius_norm.dim"},
    {"geqrf.a", "geqrf"},
    {"kthvalue.values", "kthvalue"},
    {"linalg_cholesky_ex.L", "linalg_cholesky_ex"},
    {"linalg_eigh.eigvals", "linalg_eigh"},
    {"linalg_inv_ex.inverse", "linalg_inv_ex"},
    {"linalg_matrix_rank.out_tol_tensor", "linalg_matrix_rank"},
    {"linalg_pinv.out_rcond_tensor", "linalg_pinv"},
    {"linalg_svd.U", "linalg_svd"},
    {"max.dim_max", "max.dim"},
    {"max.out", "maximum"},
    {"max.unary_out", "max"},
    {"mean.dtype_out", "mean"},
    {"median.dim_values", "median.dim"},
    {"min.dim_min", "min.dim"},
    {"min.out", "minimum"},
    {"min.unary_out", "min"},
    {"mode.values", "mode"},
    {"nanmedian.dim_values", "nanmedian.dim"},
    {"norm.dtype_out", "norm.Scalar"},
    {"norm.out", "norm.Scalar"},
    {"prod.int_out", "prod"},
    {"range.out_", "range"},
    {"sort.values", "sort"},
    {"sort.values_stable", "sort"},
    {"sum.IntList_out", "sum"},
    {"svd.U", "svd"},
    {"topk.values", "topk"},
    {"triangular_solve.X", "triangular_solve"},
    {"xlogy.OutScalar_Other", "xlogy.Tensor"},
    {"xlogy.OutScalar_Self", "xlogy.Tensor"},
    {"xlogy.OutTensor", "xlogy.Tensor"},
};

}  // namespace

std::optional<std::string> WithoutOuts(std::string_view name) {
  for (const auto& [out, plain] : kIrregular) {
    if (name == out) return std::string(plain);
  }
  for (const std::string_view suffix : {".out", "_out", ".output", ".grad_input"}) {
    if (absl::ConsumeSuffix(&name, suffix)) return std::string(name);
  }
  return std::nullopt;
}

}  // namespace isotrace::aten
