#include "isotrace/kernels/onednn/layers.h"

#include <array>
#include <memory>

#include "isotrace/kernels/onednn/post_ops.h"
#include "isotrace/kernels/onednn/sequence.h"

namespace isotrace::kernels {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using onednn::Engine;

constexpr dnnl::prop_kind kInference = dnnl::prop_kind::forward_inference;

// The kernel of the primitives that `add` gives to its argument, if all are fast.
template <typename Add>
KernelPtr PrepareLayer(const Extents& sizes, const Threads& threads, const Add& add) {
  if (sizes.size() > DNNL_MAX_NDIMS || Product(sizes) > onednn::kMostElements) return nullptr;
  return onednn::UnlessRefused(threads, [&]() -> KernelPtr {
    auto sequence = std::make_unique<onednn::Sequence>();
    add([&](const dnnl::primitive_desc_base& primitive, const onednn::Arguments& arguments) {
      sequence->Add(onednn::UnlessSlow(primitive), arguments);
    });
    return sequence;
  });
}

}  // namespace

KernelPtr PrepareOneDnnActivation(const Activation& activation, int64_t count,
                                  const Threads& threads) {
  return PrepareLayer({count}, threads, [&](const auto& add) {
    const memory::desc x = onednn::Describe(Layout::Dense({count}));
    int source = 0;
    for (const auto& [function, alpha, beta] : onednn::EltwiseSteps(activation)) {
      add(dnnl::eltwise_forward::primitive_desc(Engine(), kInference, function, x, x, alpha, beta,
                                                onednn::Attributes()),
          {{DNNL_ARG_SRC, {x, source}}, {DNNL_ARG_DST, {x, 1}}});
      source = 1;
    }
  });
}

KernelPtr PrepareOneDnnArithmetic(Arithmetic arithmetic, const Layout& a, const Layout& b,
                                  const Threads& threads) {
  static constexpr std::array kAlgorithms = {algorithm::binary_add, algorithm::binary_sub,
                                             algorithm::binary_mul, algorithm::binary_div};
  const algorithm function = kAlgorithms[static_cast<size_t>(arithmetic)];
  // oneDNN accepts other layouts than row-major, but then broadcasts some of them wrongly.
  LoopNest loop{a.sizes, {a.strides, b.strides}};
  loop.Permute(a.Order());
  loop.Simplify(1);
  Extents other = loop.sizes;
  for (size_t dim = 0; dim < other.size(); ++dim) {
    if (loop.strides[1][dim] == 0) other[dim] = 1;
  }
  return PrepareLayer(loop.sizes, threads, [&](const auto& add) {
    const memory::desc x = onednn::Describe(Layout::Dense(loop.sizes));
    const memory::desc y = onednn::Describe(Layout::Dense(other));
    add(dnnl::binary::primitive_desc(Engine(), function, x, y, x, onednn::Attributes()),
        {{DNNL_ARG_SRC_0, {x, 0}}, {DNNL_ARG_SRC_1, {y, 1}}, {DNNL_ARG_DST, {x, 2}}});
  });
}

KernelPtr PrepareOneDnnSoftmax(const Extents& sizes, int64_t dim, bool logarithm,
                               const Threads& threads) {
  return PrepareLayer(sizes, threads, [&](const auto& add) {
    const memory::desc x = onednn::Describe(Layout::Dense(sizes));
    add(dnnl::softmax_forward::primitive_desc(
            Engine(), kInference, logarithm ? algorithm::softmax_log : algorithm::softmax_accurate,
            x, x, static_cast<int>(dim), onednn::Attributes()),
        {{DNNL_ARG_SRC, {x, 0}}, {DNNL_ARG_DST, {x, 1}}});
  });
}

KernelPtr PrepareOneDnnLayerNorm(const LayerNorm& norm, const Threads& threads) {
  using Flags = dnnl::normalization_flags;
  return PrepareLayer({norm.rows, norm.columns}, threads, [&](const auto& add) {
    const memory::desc x = onednn::Describe(Layout::Dense({norm.rows, norm.columns}));
    const memory::desc row = onednn::Describe(Layout::Dense({norm.columns}));
    onednn::Arguments arguments = {{DNNL_ARG_SRC, {x, 0}}, {DNNL_ARG_DST, {x, 3}}};
    if (norm.scale) arguments.push_back({DNNL_ARG_SCALE, {row, 1}});
    if (norm.bias) arguments.push_back({DNNL_ARG_SHIFT, {row, 2}});
    const Flags flags = (norm.scale ? Flags::use_scale : Flags::none) |
                        (norm.bias ? Flags::use_shift : Flags::none);
    add(dnnl::layer_normalization_forward::primitive_desc(Engine(), kInference, x, x, norm.epsilon,
                                                          flags, onednn::Attributes()),
        arguments);
  });
}

}  // namespace isotrace::kernels
