#include "isotrace/kernels/onednn/matmul.h"

#include <memory>
#include <optional>
#include <string_view>

#include "isotrace/kernels/onednn/sequence.h"

namespace isotrace::kernels {
namespace {

using dnnl::memory;

// oneDNN takes broadcast batches as dimensions of size 1, and no other repeated elements.
std::optional<memory::desc> DescribeOperand(Layout layout) {
  const size_t row_dim = layout.rank() - 2;
  for (size_t dim = 0; dim < layout.rank(); ++dim) {
    if (layout.strides[dim] != 0 || layout.sizes[dim] == 1) continue;
    if (dim >= row_dim) return std::nullopt;
    layout.sizes[dim] = 1;
  }
  if (layout.strides[row_dim] != 1 && layout.strides.back() != 1) return std::nullopt;
  return onednn::Describe(layout);
}

std::optional<memory::desc> DescribePacked(const Matmul& matmul) {
  static_assert(kPackedRowMultiple == 16, "the formats below pad rows to 16");
  if (matmul.batch_rank() != 0 || (matmul.panel_width != 64 && matmul.panel_width != 16)) {
    return std::nullopt;
  }
  return memory::desc(
      {matmul.k(), matmul.n()}, memory::data_type::f32,
      matmul.panel_width == 64 ? memory::format_tag::BA16a64b : memory::format_tag::BA16a16b);
}

}  // namespace

KernelPtr PrepareOneDnnMatmul(const Matmul& matmul) {
  if (matmul.out.rank() > DNNL_MAX_NDIMS) return nullptr;
  const std::optional<memory::desc> a = DescribeOperand(matmul.a);
  const std::optional<memory::desc> b =
      matmul.panel_width == 0 ? DescribeOperand(matmul.b) : DescribePacked(matmul);
  if (!a || !b) return nullptr;
  Extents bias_sizes(matmul.out.rank(), 1);
  bias_sizes.back() = matmul.n();
  const memory::desc bias =
      matmul.epilogue.bias ? onednn::Describe(Layout::Dense(bias_sizes)) : memory::desc();
  const memory::desc out = onednn::Describe(matmul.out);
  const dnnl::primitive_attr attributes = onednn::Attributes(matmul.epilogue, matmul.out);
  const dnnl::matmul::primitive_desc primitive(onednn::Engine(), *a, *b, bias, out, attributes,
                                               /*allow_empty=*/true);
  if (!primitive || std::string_view(primitive.impl_info_str()).starts_with("ref")) return nullptr;

  std::vector<std::pair<int, onednn::Place>> args;
  const auto add = [&](int id, const memory::desc& desc) {
    args.push_back({id, {desc, static_cast<int>(args.size())}});
  };
  add(DNNL_ARG_SRC, *a);
  add(DNNL_ARG_WEIGHTS, *b);
  if (matmul.epilogue.bias) add(DNNL_ARG_BIAS, bias);
  if (matmul.epilogue.residual) add(onednn::ResidualArgument(attributes), out);
  add(DNNL_ARG_DST, out);
  auto sequence = std::make_unique<onednn::Sequence>();
  sequence->Add(primitive, std::move(args));
  return sequence;
}

}  // namespace isotrace::kernels
