#include "isotrace/kernels/onednn/windowed.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/kernels/onednn/post_ops.h"
#include "isotrace/kernels/onednn/sequence.h"
#include "isotrace/kernels/onednn/threads.h"

namespace isotrace::kernels {

using dnnl::algorithm;
using dnnl::memory;
using dnnl::prop_kind;
using onednn::DataType;
using onednn::Engine;
using onednn::Place;
using onednn::Sequence;
using onednn::UnlessSlow;

class ConstantWeights {
 public:
  explicit ConstantWeights(const float* data) : data_(data) {}

  memory In(const memory::desc& format, const memory::desc& dense, const Threads& threads) {
    const std::scoped_lock lock(mutex_);
    for (const memory& copy : copies_) {
      if (copy.get_desc() == format) return copy;
    }
    const memory from(dense, Engine(), const_cast<float*>(data_));
    const memory to(format, Engine());
    onednn::ThreadScope(threads).Execute(dnnl::reorder(from, to),
                                         {{DNNL_ARG_FROM, from.get()}, {DNNL_ARG_TO, to.get()}});
    return copies_.emplace_back(to);
  }

 private:
  const float* data_;
  std::mutex mutex_;
  std::vector<memory> copies_;
};

namespace {

// A Window in oneDNN's terms.
struct Geometry {
  explicit Geometry(const Window& window)
      : input(onednn::Describe(ChannelsLast(window.input))),
        output(onednn::Describe(ChannelsLast(window.output))),
        kernel(onednn::Dims(window.kernel)),
        stride(onednn::Dims(window.stride)),
        padding(onednn::Dims(window.padding)) {
    for (const int64_t dilation : window.dilation) gaps.push_back(dilation - 1);
  }

  memory::desc input;
  memory::desc output;
  memory::dims kernel;
  memory::dims stride;
  memory::dims padding;
  memory::dims gaps;
};

// oneDNN gives the groups a dimension of their own.
Extents WeightSizes(const Convolution& convolution) {
  const auto& [window, groups] = convolution;
  Extents sizes = {window.output[1] / groups, window.input[1] / groups};
  if (groups > 1) sizes.insert(sizes.begin(), groups);
  sizes.insert(sizes.end(), window.kernel.begin(), window.kernel.end());
  return sizes;
}

memory::desc DenseWeights(const Convolution& convolution) {
  return onednn::Describe(Layout::Dense(WeightSizes(convolution)));
}

dnnl::convolution_forward::primitive_desc Forward(const Convolution& convolution, prop_kind kind,
                                                  const memory::desc& bias,
                                                  const dnnl::primitive_attr& attributes,
                                                  DataType operands = DataType::f32) {
  const Geometry g(convolution.window);
  return {Engine(),
          kind,
          algorithm::convolution_direct,
          onednn::Describe(ChannelsLast(convolution.window.input), operands),
          onednn::AnyLayout(WeightSizes(convolution), operands),
          bias,
          g.output,
          g.stride,
          g.gaps,
          g.padding,
          g.padding,
          attributes};
}

// Backward primitives are made with the forward one as a hint.
template <typename Backward>
Backward BackwardOf(const Convolution& convolution) {
  const Geometry g(convolution.window);
  return UnlessSlow(Backward(
      Engine(), algorithm::convolution_direct, g.input, onednn::AnyLayout(WeightSizes(convolution)),
      g.output, g.stride, g.gaps, g.padding, g.padding,
      Forward(convolution, prop_kind::forward_training, {}, {}), onednn::Attributes()));
}

algorithm AlgorithmOf(Pooling pooling) {
  const bool is_max = pooling == Pooling::kMax || pooling == Pooling::kMaxBackward;
  return is_max ? algorithm::pooling_max : algorithm::pooling_avg_include_padding;
}

dnnl::pooling_forward::primitive_desc Forward(Pooling pooling, const Geometry& g, prop_kind kind) {
  return {Engine(),  kind,      AlgorithmOf(pooling), g.input, g.output, g.stride, g.kernel, g.gaps,
          g.padding, g.padding, onednn::Attributes()};
}

// oneDNN also takes time and memory in proportion to a window's parameters as it generates code.
bool Fits(const Window& window) {
  constexpr int64_t kMostReach = 1 << 16;
  for (size_t i = 0; i < window.kernel.size(); ++i) {
    const int64_t span = (window.kernel[i] - 1) * window.dilation[i];
    if (std::max({span, window.dilation[i], window.stride[i], window.padding[i]}) > kMostReach)
      return false;
  }
  const int64_t batch = window.input[0];
  return std::max({batch, Product(window.input) / batch, Product(window.output) / batch,
                   Product(window.kernel)}) <= onednn::kMostElements;
}

bool Fits(const Convolution& convolution) {
  return Fits(convolution.window) && Product(WeightSizes(convolution)) <= onednn::kMostElements;
}

// The sequence that `fill` makes, or null if the problem is not for oneDNN.
template <typename Problem>
KernelPtr Prepare(const Problem& problem, const Threads& threads,
                  absl::FunctionRef<void(Sequence&)> fill) {
  if (!Fits(problem)) return nullptr;
  return onednn::UnlessRefused(threads, [&]() -> KernelPtr {
    auto sequence = std::make_unique<Sequence>();
    fill(*sequence);
    return sequence;
  });
}

}  // namespace

std::shared_ptr<ConstantWeights> MakeConstantWeights(const float* data) {
  return std::make_shared<ConstantWeights>(data);
}

KernelPtr PrepareConvolution(const Convolution& convolution, const Epilogue& epilogue,
                             ConstantWeights* constant, const Threads& threads,
                             bool rounds_to_bf16) {
  return Prepare(convolution, threads, [&](Sequence& sequence) {
    const Extents& output = convolution.window.output;
    Extents channels(output.size(), 1);
    channels[1] = output[1];
    const onednn::PostOps post(epilogue, {output[1]}, channels, ChannelsLast(output));
    const auto primitive =
        UnlessSlow(Forward(convolution, prop_kind::forward_inference, post.bias(),
                           post.attributes(), rounds_to_bf16 ? DataType::bf16 : DataType::f32));
    const memory::desc dense = DenseWeights(convolution);
    const memory::desc format = primitive.weights_desc();
    const Place weights =
        constant == nullptr
            ? sequence.Reordered({dense, 1}, format)
            : Place{.desc = format, .constant = constant->In(format, dense, threads)};
    const Place image =
        sequence.Reordered({Geometry(convolution.window).input, 0}, primitive.src_desc());
    sequence.Add(primitive, post.ArgumentsWith(image, weights));
  });
}

KernelPtr PrepareConvolutionBackwardInput(const Convolution& convolution, const Threads& threads) {
  // oneDNN asks for and clears about this many floats of scratch, however small the image is.
  const int64_t stride = convolution.window.stride.back();
  const int64_t scratch = Product({stride, stride, convolution.inputs()});
  if (scratch > std::max(int64_t{1} << 22, Product(convolution.window.input))) return nullptr;
  return Prepare(convolution, threads, [&](Sequence& sequence) {
    const auto primitive = BackwardOf<dnnl::convolution_backward_data::primitive_desc>(convolution);
    const Place weights =
        sequence.Reordered({DenseWeights(convolution), 1}, primitive.weights_desc());
    sequence.Add(primitive, {{DNNL_ARG_DIFF_DST, {primitive.diff_dst_desc(), 0}},
                             {DNNL_ARG_WEIGHTS, weights},
                             {DNNL_ARG_DIFF_SRC, {primitive.diff_src_desc(), 2}}});
  });
}

KernelPtr PrepareConvolutionBackwardWeight(const Convolution& convolution, const Threads& threads) {
  return Prepare(convolution, threads, [&](Sequence& sequence) {
    const auto primitive =
        BackwardOf<dnnl::convolution_backward_weights::primitive_desc>(convolution);
    const Place gradient = sequence.Temporary(primitive.diff_weights_desc());
    sequence.Add(primitive, {{DNNL_ARG_DIFF_DST, {primitive.diff_dst_desc(), 0}},
                             {DNNL_ARG_SRC, {primitive.src_desc(), 1}},
                             {DNNL_ARG_DIFF_WEIGHTS, gradient}});
    sequence.Reorder(gradient, {DenseWeights(convolution), 2});
  });
}

KernelPtr PrepareOneDnnPooling(Pooling pooling, const Window& window, const Threads& threads) {
  return Prepare(window, threads, [&](Sequence& sequence) {
    const Geometry g(window);
    if (pooling < Pooling::kMaxBackward) {
      sequence.Add(Forward(pooling, g, prop_kind::forward_inference),
                   {{DNNL_ARG_SRC, {g.input, 0}}, {DNNL_ARG_DST, {g.output, 1}}});
      return;
    }
    const auto forward = Forward(pooling, g, prop_kind::forward_training);
    onednn::Arguments args = {{DNNL_ARG_DIFF_DST, {g.output, 0}}};
    if (pooling == Pooling::kMaxBackward) {
      // Only a forward pass can record where the maxima are.
      const Place positions = sequence.Temporary(forward.workspace_desc());
      sequence.Add(forward, {{DNNL_ARG_SRC, {g.input, 1}},
                             {DNNL_ARG_DST, sequence.Temporary(g.output)},
                             {DNNL_ARG_WORKSPACE, positions}});
      args.emplace_back(DNNL_ARG_WORKSPACE, positions);
    }
    args.push_back({DNNL_ARG_DIFF_SRC, {g.input, static_cast<int>(args.size())}});
    sequence.Add(dnnl::pooling_backward::primitive_desc(
                     Engine(), AlgorithmOf(pooling), g.input, g.output, g.stride, g.kernel, g.gaps,
                     g.padding, g.padding, forward, onednn::Attributes()),
                 std::move(args));
  });
}

}  // namespace isotrace::kernels
