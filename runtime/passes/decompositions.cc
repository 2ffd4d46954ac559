#include "isotrace/runtime/passes/decompositions.h"

#include <algorithm>
#include <vector>

#include "absl/base/no_destructor.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"
#include "isotrace/tracer/ops/nn/windows.h"

namespace isotrace::runtime {
namespace {

using internal::DimRange, nn::Windows;

DType AtLeast32Bits(DType dtype) {
  return ByteSize(dtype) >= 4 ? dtype : IsFloating(dtype) ? DType::kFloat32 : DType::kInt32;
}

DType InBits64(DType dtype) { return IsFloating(dtype) ? DType::kFloat64 : DType::kInt64; }

// The call with those operands in `dtype`. The reference kernels too round only at the end.
Tensors CallIn(DType dtype, const Dims& operands, const OpCall& call) {
  OpCall wide = call;
  for (const int64_t i : operands) wide.inputs[i] = to(call.inputs[i], dtype);
  Tensors results = Dispatch(wide);
  const Types types = call.Infer();
  for (size_t i = 0; i < results.size(); ++i) results[i] = to(results[i], types[i].dtype());
  return results;
}

Tensors AsItIs(const OpCall& call) {
  return call.op.is_composite() ? Decompose(call) : Dispatch(call);
}

// Widens `operands` to one dtype, or if they have it already applies `otherwise`.
OpFunction Widening(const Dims& operands, DType (*widen)(DType) = AtLeast32Bits,
                    const OpFunction& otherwise = AsItIs) {
  return [=](const OpCall& call) {
    Tensors values;
    for (const int64_t i : operands) values.push_back(call.inputs[i]);
    const DType dtype = widen(internal::ResultType(values));
    const auto is_wide = [&](const Tensor& x) {
      return x.type().is_tensor() && x.dtype() == dtype;
    };
    return std::ranges::all_of(values, is_wide) ? otherwise(call) : CallIn(dtype, operands, call);
  };
}

// Halves become f32, for which there are kernels. Other dtypes take `definition`.
OpFunction HalvesOr(const Dims& operands, const OpFunction& definition) {
  return [=](const OpCall& call) {
    return IsHalf(call.inputs[0].dtype()) ? CallIn(DType::kFloat32, operands, call)
                                          : definition(call);
  };
}

Tensors Cat(const OpCall& call) {
  return CallIn(call.Infer()[0].dtype(), DimRange(0, std::ssize(call.inputs)), call);
}

// For a product with a vector, or of tiny matrices, which reuses too little to need blocks.
Tensor ProductAsLoop(const Tensor& a, const Tensor& b) {
  return to(sum(unsqueeze(a, -1) * unsqueeze(b, -3), -2), a.dtype());
}

template <bool kGreatest>
Tensor Position(const Tensor& x, int64_t dim, bool keepdim) {
  if (x.dim() == 0) return zeros({}, DType::kInt64);
  const Tensor best = kGreatest ? amax(x, dim, true) : amin(x, dim, true);
  const SymInt size = x.size(dim);
  const Tensor positions =
      nn::Trailed(arange(size, internal::CountingType(size)), x.dim() - 1 - WrapDim(dim, x.dim()));
  const Tensor is_best = IsFloating(x.dtype()) ? x == best || x != x : x == best;
  const Tensor first = to(amin(where(is_best, positions, size), dim, true), DType::kInt64);
  return keepdim ? first : squeeze(first, dim);
}

Tensors Attention(const OpCall& call) {
  if (!IsHalf(call.inputs[0].dtype())) return Decompose(call);
  const Tensor& mask = call.inputs[3];
  return CallIn(DType::kFloat32, DimRange(0, mask.defined() && IsFloating(mask.dtype()) ? 4 : 3),
                call);
}

// The windows of a convolution or a pooling, between images of those shapes.
class Geometry {
 public:
  Geometry(const OpCall& call, Shape input, Shape output, const Shape& kernel)
      : input_(std::move(input)), output_(std::move(output)), rank_(std::ssize(input_) - 2) {
    const bool dilates = call.op.FindAttr("dilation").has_value();
    for (int64_t i = 0; i < rank_; ++i) {
      axes_.push_back(Windows::Sliding(
          output_[i + 2], kernel.end()[i - rank_], call.attr("stride").dims()[i],
          dilates ? call.attr("dilation").dims()[i] : 1, call.attr("padding").dims()[i]));
      taps_ *= axes_.back().taps;
    }
    if (dilates) groups_ = call.attr("groups").integer();
  }

  const std::vector<Windows>& axes() const { return axes_; }
  const SymInt& taps() const { return taps_; }

  // [batch, groups, channels of one, pixels].
  Tensor Grouped(const Tensor& output) const {
    return reshape(output, {output_[0], groups_, output_[1] / groups_, Pixels()});
  }
  // [groups, output channels of one, input channels of one * taps].
  Tensor Filters(const Tensor& weight) const {
    return reshape(weight, {groups_, output_[1] / groups_, Depth()});
  }

  // [batch, groups, channels of one * taps, pixels].
  Tensor Patches(Tensor x) const {
    for (int64_t dim = -rank_; dim < 0; ++dim) x = axes_.end()[dim].Read(x, dim, 0);
    return reshape(movedim(x, TapDims(), DimRange(2, 2 + rank_)),
                   {input_[0], groups_, Depth(), Pixels()});
  }

  // The reverse, which sums where patches overlap. Their elements are in that order.
  Tensor Image(const Tensor& patches) const {
    Shape shape = {input_[0], input_[1]};
    for (const Windows& windows : axes_) shape.push_back(windows.taps);
    shape.insert(shape.end(), output_.begin() + 2, output_.end());
    Tensor x = movedim(reshape(patches, shape), DimRange(2, 2 + rank_), TapDims());
    for (int64_t dim = -1; dim >= -rank_; --dim)
      x = axes_.end()[dim].Spread(x, dim, input_.end()[dim]);
    return x;
  }

 private:
  SymInt Pixels() const { return NumElements({output_.begin() + 2, output_.end()}); }
  SymInt Depth() const { return input_[1] / groups_ * taps_; }
  Dims TapDims() const {
    Dims dims;
    for (int64_t i = 0; i < rank_; ++i) dims.push_back(3 + 2 * i);
    return dims;
  }

  Shape input_, output_;
  int64_t rank_, groups_ = 1;
  SymInt taps_ = 1;
  std::vector<Windows> axes_;
};

Tensor Convolution(const OpCall& call) {
  const Shape shape = call.Infer()[0].shape();
  const Geometry geometry(call, call.inputs[0].shape(), shape, call.inputs[1].shape());
  return reshape(matmul(geometry.Filters(call.inputs[1]), geometry.Patches(call.inputs[0])), shape);
}

Tensor ConvolutionBackwardInput(const OpCall& call) {
  const Tensor &grad = call.inputs[0], &weight = call.inputs[1];
  const Geometry geometry(call, call.Infer()[0].shape(), grad.shape(), weight.shape());
  return geometry.Image(
      matmul(transpose(geometry.Filters(weight), -1, -2), geometry.Grouped(grad)));
}

Tensor ConvolutionBackwardWeight(const OpCall& call) {
  const Tensor &grad = call.inputs[0], &x = call.inputs[1];
  const Shape shape = call.Infer()[0].shape();
  const Geometry geometry(call, x.shape(), grad.shape(), shape);
  const Tensor each = matmul(geometry.Grouped(grad), transpose(geometry.Patches(x), -1, -2));
  return reshape(to(sum(each, 0), x.dtype()), shape);
}

Geometry PoolOf(const OpCall& call, const Shape& input, const Shape& output) {
  return {call, input, output, call.attr("kernel_size").shape()};
}

Tensor AvgPool(const OpCall& call) {
  const Geometry pool = PoolOf(call, call.inputs[0].shape(), call.Infer()[0].shape());
  return nn::WindowSums(call.inputs[0], pool.axes()) / pool.taps();
}

Tensor AvgPoolBackward(const OpCall& call) {
  const Geometry pool = PoolOf(call, call.Infer()[0].shape(), call.inputs[0].shape());
  const Tensor shares = unsqueeze(call.inputs[0] / pool.taps(), 2);
  return pool.Image(expand(shares, nn::Resized(shares, 2, pool.taps())));
}

Tensor MaxPool(const OpCall& call) {
  const Tensor& x = call.inputs[0];
  return nn::WindowMaxima(x, PoolOf(call, x.shape(), call.Infer()[0].shape()).axes())[0];
}

// Where in each flattened image of the second operand the maxima are.
Tensor PlacesOfMaxima(const OpCall& call, const Shape& pooled) {
  const Tensor& x = call.inputs[1];
  return flatten(nn::WindowMaxima(x, PoolOf(call, x.shape(), pooled).axes())[1], 2);
}

Tensor MaxPoolBackward(const OpCall& call) {
  const Tensor &grad = call.inputs[0], &x = call.inputs[1];
  const Tensor flat = scatter_add(zeros(flatten(x, 2).shape(), x.dtype()), 2,
                                  PlacesOfMaxima(call, grad.shape()), flatten(grad, 2));
  return reshape(flat, x.shape());
}

Tensor MaxPoolSelect(const OpCall& call) {
  const Shape shape = call.Infer()[0].shape();
  return reshape(gather(flatten(call.inputs[0], 2), 2, PlacesOfMaxima(call, shape)), shape);
}

DType OfRunningTotal(DType dtype) {
  return IsFloating(dtype) ? AtLeast32Bits(dtype) : DType::kInt64;
}

Decompositions Table() {
  Decompositions table = Decompositions::All();
  table.Add("cat", Cat)
      .Add("argmax", Position<true>)
      .Add("argmin", Position<false>)
      .Add("prod", Widening({0}, InBits64))
      .Add("cumsum", Widening({0}, OfRunningTotal))
      .Add("linear_recurrence", Widening({0, 1}, OfRunningTotal))
      .Add("nonzero_static", Widening({0}, [](DType) { return DType::kBool; }))
      .Add("argtopk", Widening({0}))
      .Add("iso::partial_sort", Widening({0}))
      .Add("cummax", Widening({0}))
      .Add("cummin", Widening({0}))
      .Add("index_add", Widening({0, 2}))
      .Add("scatter_add", Widening({0, 2}))
      .Add("scatter_combine", Widening({0, 2}))
      .Add("matmul", Widening({0, 1}, AtLeast32Bits, ProductAsLoop))
      .Add("scaled_dot_product_attention", Attention)
      .Add("convolution", HalvesOr({0, 1}, Convolution))
      .Add("convolution_backward_input", HalvesOr({0, 1}, ConvolutionBackwardInput))
      .Add("convolution_backward_weight", HalvesOr({0, 1}, ConvolutionBackwardWeight))
      .Add("avg_pool", HalvesOr({0}, AvgPool))
      .Add("avg_pool_backward", HalvesOr({0}, AvgPoolBackward))
      .Add("max_pool", HalvesOr({0}, MaxPool))
      .Add("max_pool_backward", HalvesOr({0, 1}, MaxPoolBackward))
      .Add("max_pool_select", MaxPoolSelect);
  return table;
}

}  // namespace

const Decompositions& KernelDecompositions() {
  static const absl::NoDestructor table(Table());
  return *table;
}

}  // namespace isotrace::runtime
