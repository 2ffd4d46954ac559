#include "isotrace/kernels/onednn/matmul.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "isotrace/kernels/onednn/post_ops.h"
#include "isotrace/kernels/onednn/sequence.h"

namespace isotrace::kernels {
namespace {

using dnnl::memory;
using onednn::DataType;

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
  if (matmul.batch_rank() != 0) return std::nullopt;
  if (matmul.format != nullptr) {
    if (!matmul.rounds_to_bf16 || matmul.panel_width != 64) return std::nullopt;
    return memory::desc({matmul.k(), matmul.n()}, DataType::bf16, memory::format_tag::BA16a64b2a);
  }
  if (!OneDnnReadsPanels(matmul.k(), matmul.n(), matmul.panel_width)) return std::nullopt;
  return memory::desc(
      {matmul.k(), matmul.n()}, memory::data_type::f32,
      matmul.panel_width == 64 ? memory::format_tag::BA16a64b : memory::format_tag::BA16a16b);
}

// Whether one matrix's elements lie close enough together, and there are few enough matrices.
bool MatrixFits(const Layout& layout) {
  const size_t row_dim = layout.rank() - 2;
  const int64_t rows = layout.sizes[row_dim];
  const int64_t columns = layout.sizes.back();
  return std::max({rows * layout.strides[row_dim], columns * layout.strides.back(),
                   layout.numel() / (rows * columns)}) <= onednn::kMostElements;
}

// oneDNN finds the wrong matrices in a batch that lies between their rows, if a batch dimension has
// size 1 or is broadcast. So the former are dropped, and the latter declined.
std::optional<Matmul> WithPlainBatch(Matmul matmul) {
  const size_t rank = matmul.batch_rank();
  bool broadcasts = false, is_ordered = true;
  for (Layout* layout : {&matmul.a, &matmul.b, &matmul.out}) {
    int64_t inner = 1;
    for (size_t dim = rank + 2; dim-- > 0;) {
      const int64_t size = layout->sizes[dim], stride = layout->strides[dim];
      if (dim < rank && size == 1) {
        layout->sizes.erase(layout->sizes.begin() + dim);
        layout->strides.erase(layout->strides.begin() + dim);
      } else if (dim < rank) {
        broadcasts |= stride == 0;
        is_ordered &= stride == 0 || stride >= inner;
      }
      if (size > 1) inner = std::max(inner, stride * size);
    }
  }
  return broadcasts && !is_ordered ? std::nullopt : std::optional(std::move(matmul));
}

KernelPtr PrepareProduct(const Matmul& matmul) {
  const std::optional<memory::desc> a = DescribeOperand(matmul.a);
  const std::optional<memory::desc> b =
      matmul.panel_width == 0 ? DescribeOperand(matmul.b) : DescribePacked(matmul);
  if (!a || !b) return nullptr;
  Extents columns(matmul.out.rank(), 1);
  columns.back() = matmul.n();
  const onednn::PostOps post(matmul.epilogue, columns, columns, matmul.out);
  const auto read_as = [&](const memory::desc& given) {
    if (!matmul.rounds_to_bf16 || given.get_data_type() == DataType::bf16) return given;
    const memory::dims sizes = given.get_dims();
    return onednn::Describe(Layout::Dense({sizes.begin(), sizes.end()}), DataType::bf16);
  };
  const dnnl::matmul::primitive_desc primitive(onednn::Engine(), read_as(*a), read_as(*b),
                                               post.bias(), onednn::Describe(matmul.out),
                                               post.attributes(),
                                               /*allow_empty=*/true);
  if (!primitive || onednn::IsReference(primitive)) return nullptr;
  auto sequence = std::make_unique<onednn::Sequence>();
  const onednn::Place left = sequence->Reordered({*a, 0}, read_as(*a));
  sequence->Add(primitive, post.ArgumentsWith(left, sequence->Reordered({*b, 1}, read_as(*b))));
  return sequence;
}

}  // namespace

bool OneDnnReadsPanels(int64_t depth, int64_t columns, int64_t panel_width) {
  return (panel_width == 64 || panel_width == 16) && depth % 16 == 0 && columns % panel_width == 0;
}

KernelPtr PrepareOneDnnMatmul(const Matmul& matmul, const Threads& threads) {
  if (matmul.out.rank() > DNNL_MAX_NDIMS || !matmul.epilogue.activation.suits_onednn() ||
      !MatrixFits(matmul.a) || !MatrixFits(matmul.b) || !MatrixFits(matmul.out)) {
    return nullptr;
  }
  const std::optional<Matmul> plain = WithPlainBatch(matmul);
  return plain ? onednn::UnlessRefused(threads, [&] { return PrepareProduct(*plain); }) : nullptr;
}

}  // namespace isotrace::kernels
