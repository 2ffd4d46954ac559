// Convolution and pooling. Each op and its backward ops are one loop over the same links between
// input and output positions, and differ only in which end they write.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/cursor.h"
#include "isotrace/kernels/reference/elements.h"
#include "isotrace/kernels/reference/families.h"

namespace isotrace::reference {
namespace {

using Values = std::vector<double>;

Extents Spatial(const Buffer& buffer) { return {buffer.sizes.begin() + 2, buffer.sizes.end()}; }
// The elements of one channel.
int64_t PlaneSize(const Buffer& buffer) { return Axis(buffer.sizes, 1).inner; }

// Offsets within one channel of the input, the kernel and the output.
struct Link {
  int64_t in = 0;
  int64_t tap = 0;
  int64_t out = 0;
};

// 0 for a numerator that is not positive.
int64_t DivideUp(int64_t a, int64_t b) { return a > 0 ? (a - 1) / b + 1 : 0; }

struct Windows {
  // Visits the links that miss the padding. Those of one output, or of one input, come in the
  // kernel's row-major order. No time goes into the padding, which may be far larger than the data.
  template <typename Visit>
  void ForEachLink(const Visit& visit, size_t dim = 0, Link outer = {}) const {
    for (int64_t tap = 0; tap < kernel[dim];) {
      const int64_t shift = tap * dilation[dim] - padding[dim];
      const int64_t first = DivideUp(-shift, stride[dim]);
      const int64_t end = std::min(DivideUp(in[dim] - shift, stride[dim]), out[dim]);
      if (end == 0) return;
      // Only a pooling's kernel can be large enough to wrap, and that has no use for the offset.
      const int64_t tap_offset = Add(Multiply(outer.tap, kernel[dim]), tap);
      for (int64_t window = first; window < end; ++window) {
        const Link link = {outer.in * in[dim] + window * stride[dim] + shift, tap_offset,
                           outer.out * out[dim] + window};
        dim + 1 == kernel.size() ? visit(link) : ForEachLink(visit, dim + 1, link);
      }
      // On to the next tap, or to the first with which the last window reaches the input.
      tap = std::max(tap + 1, DivideUp(padding[dim] - (end - 1) * stride[dim], dilation[dim]));
    }
  }

  Extents in, kernel, out;
  Dims stride, padding, dilation;
};

// Calls `term(in, weight, out)` with the offsets of each product in the convolution's sums.
template <typename Term>
void ForEachTerm(const Buffer& in, const Buffer& weight, const Buffer& out, const KernelCall& call,
                 Term term) {
  if (in.numel() == 0 || out.numel() == 0) return;
  const Windows windows = {Spatial(in),
                           Spatial(weight),
                           Spatial(out),
                           call.attr("stride").dims(),
                           call.attr("padding").dims(),
                           call.attr("dilation").dims()};
  const int64_t taps = PlaneSize(weight);
  const int64_t in_plane = PlaneSize(in), out_plane = PlaneSize(out);
  const int64_t ins_per_group = weight.sizes[1];
  const int64_t outs_per_group = weight.sizes[0] / call.attr("groups").integer();
  for (int64_t image = 0; image < in.sizes[0]; ++image) {
    int64_t w = 0;
    for (int64_t out_channel = 0; out_channel < out.sizes[1]; ++out_channel) {
      const int64_t out_start = (image * out.sizes[1] + out_channel) * out_plane;
      const int64_t first = out_channel / outs_per_group * ins_per_group;
      for (int64_t in_channel = first; in_channel < first + ins_per_group; ++in_channel) {
        const int64_t in_start = (image * in.sizes[1] + in_channel) * in_plane;
        windows.ForEachLink(
            [&](Link link) { term(in_start + link.in, w + link.tap, out_start + link.out); });
        w += taps;
      }
    }
  }
}

// `terms(add)` calls `add` with the offsets of the result and of the two operands, for each
// product.
template <typename Terms>
void SumProducts(const KernelCall& call, Terms terms) {
  WithWideType(call.outputs[0].dtype, [&]<typename Wide>(Wide) {
    const std::vector<Wide> first = LoadAll<Wide>(call.inputs[0]),
                            second = LoadAll<Wide>(call.inputs[1]);
    std::vector<Wide> sums(call.outputs[0].numel());
    terms([&](int64_t to, int64_t i, int64_t j) {
      sums[to] = Add(sums[to], Multiply(first[i], second[j]));
    });
    StoreAll(sums, call.outputs[0]);
  });
}

void Convolution(const KernelCall& call) {
  SumProducts(call, [&](auto add) {
    ForEachTerm(call.inputs[0], call.inputs[1], call.outputs[0], call,
                [&](int64_t x, int64_t w, int64_t y) { add(y, x, w); });
  });
}

void ConvolutionBackwardInput(const KernelCall& call) {
  SumProducts(call, [&](auto add) {
    ForEachTerm(call.outputs[0], call.inputs[1], call.inputs[0], call,
                [&](int64_t x, int64_t w, int64_t y) { add(x, y, w); });
  });
}

void ConvolutionBackwardWeight(const KernelCall& call) {
  SumProducts(call, [&](auto add) {
    ForEachTerm(call.inputs[1], call.outputs[0], call.inputs[0], call,
                [&](int64_t x, int64_t w, int64_t y) { add(w, y, x); });
  });
}

// Calls `member(in, out)` with the offsets of each element of each window, in the window's order.
template <typename Member>
void ForEachMember(const Buffer& in, const Buffer& out, const KernelCall& call, Member member) {
  const Dims kernel = call.attr("kernel_size").dims();
  const Windows windows = {Spatial(in),
                           kernel,
                           Spatial(out),
                           call.attr("stride").dims(),
                           call.attr("padding").dims(),
                           Dims(kernel.size(), 1)};
  const int64_t in_plane = PlaneSize(in), out_plane = PlaneSize(out);
  for (int64_t plane = 0; plane < in.sizes[0] * in.sizes[1]; ++plane) {
    windows.ForEachLink(
        [&](Link link) { member(plane * in_plane + link.in, plane * out_plane + link.out); });
  }
}

template <bool kBackward>
void AvgPool(const KernelCall& call) {
  const Buffer &from = call.inputs[0], &to = call.outputs[0];
  const Values values = LoadAll<double>(from);
  Values sums(to.numel());
  if constexpr (kBackward) {
    ForEachMember(to, from, call, [&](int64_t x, int64_t y) { sums[x] += values[y]; });
  } else {
    ForEachMember(from, to, call, [&](int64_t x, int64_t y) { sums[y] += values[x]; });
  }
  const auto window = static_cast<double>(NumElements(call.attr("kernel_size").shape()).value());
  for (double& sum : sums) sum /= window;
  StoreAll(sums, to);
}

// The offset in `in` of each window's maximum.
std::vector<int64_t> Winners(const Buffer& in, const Buffer& out, const KernelCall& call) {
  const Values values = LoadAll<double>(in);
  std::vector<int64_t> winners(out.numel(), -1);
  ForEachMember(in, out, call, [&](int64_t x, int64_t y) {
    if (winners[y] < 0 || values[x] > values[winners[y]] || std::isnan(values[x])) winners[y] = x;
  });
  return winners;
}

// Also `max_pool`, whose one operand is both the source and what is compared.
void MaxPoolSelect(const KernelCall& call) {
  int64_t next = 0;
  for (const int64_t winner : Winners(call.inputs.back(), call.outputs[0], call)) {
    CopyElement(call.inputs[0], winner, call.outputs[0], next++);
  }
}

void MaxPoolBackward(const KernelCall& call) {
  Values sums(call.outputs[0].numel());
  int64_t next = 0;
  for (const int64_t winner : Winners(call.inputs[1], call.inputs[0], call)) {
    sums[winner] += Load<double>(call.inputs[0], next++);
  }
  StoreAll(sums, call.outputs[0]);
}

}  // namespace

Family WindowKernels() {
  return {
      {&prim::convolution, Convolution},
      {&prim::convolution_backward_input, ConvolutionBackwardInput},
      {&prim::convolution_backward_weight, ConvolutionBackwardWeight},
      {&prim::avg_pool, AvgPool<false>},
      {&prim::avg_pool_backward, AvgPool<true>},
      {&prim::max_pool, MaxPoolSelect},
      {&prim::max_pool_select, MaxPoolSelect},
      {&prim::max_pool_backward, MaxPoolBackward},
  };
}

}  // namespace isotrace::reference
