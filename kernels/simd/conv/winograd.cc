#include "isotrace/kernels/simd/conv/winograd.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>

#include "isotrace/kernels/simd/conv/winograd_transforms.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/gemm/packed.h"
#include "isotrace/kernels/simd/gemm/panel.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

constexpr int64_t kTaps = 9;
// With fewer squares than this in a block, transforming the weights for it would take over.
constexpr int64_t kFewestSquares = 24;
// Of one product. Keeping the weights' points in the first-level cache, by less, measures slower.
constexpr int64_t kMostDepth = 128;

// Strides in the scratch. At a power of two, what is used together would share a set of the cache.
constexpr int64_t InputPoint(int64_t channels) { return channels + kLineFloats; }
constexpr int64_t SumRow(int64_t columns) { return kWinogradPoints * columns + kLineFloats; }
constexpr int64_t FilterPoint(int64_t depth, int64_t columns) {
  return depth * columns + 5 * kLineFloats;
}

int64_t SquaresOf(const Convolution& convolution) {
  const Extents& output = convolution.window.output;
  return output[0] * CeilDiv(output[2], kWinogradOutputs) * CeilDiv(output[3], kWinogradOutputs);
}

// A task is a block of squares and a range of output channels. It transforms the squares' input,
// and then for each panel of channels makes one product for each point, and transforms those back.
class WinogradKernel final : public Kernel {
 public:
  WinogradKernel(const Convolution& convolution, const Epilogue& epilogue, const Threads& threads)
      : panel_(ChoosePanelRoutines()),
        transforms_(ChooseWinogradRoutines()),
        direct_(PrepareDirectConvolution(convolution, epilogue, threads)),
        epilogue_(epilogue),
        filter_(PackedMatrix::Of(convolution)),
        height_(Axis::FromEnd(convolution.window, 1)),
        width_(Axis::FromEnd(convolution.window, 0)),
        inputs_(convolution.inputs()),
        outputs_(convolution.outputs()),
        squares_(SquaresOf(convolution)),
        point_(InputPoint(inputs_)),
        depth_(EvenBlock(inputs_, kMostDepth)),
        shares_(threads.SharesFor(static_cast<double>(Product({squares_, inputs_, outputs_})))) {
    const int64_t fitting = PrivateCacheBytes() / (kWinogradPoints * (inputs_ + filter_.width) *
                                                   static_cast<int64_t>(sizeof(float)));
    const int64_t square_parts = std::clamp<int64_t>(squares_ / kFewestSquares, 1, shares_);
    column_parts_ = std::min(shares_ / square_parts, CeilDiv(outputs_, filter_.width));
    blocks_ = RoundUp(CeilDiv(squares_, std::max(fitting, kFewestSquares + 8)), square_parts);
    const int64_t block = CeilDiv(squares_, blocks_);
    input_floats_ = block * kWinogradPoints * point_;
    sum_floats_ = block * SumRow(filter_.width);
    share_floats_ =
        input_floats_ + sum_floats_ + kWinogradSide * FilterPoint(depth_, filter_.width);
  }

  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    std::atomic<bool> finite = true;
    threads.BalancedFor(shares_, blocks_ * column_parts_, [&](int64_t task, int share) {
      if (!RunTask(operands, PartOf(squares_, 1, task % blocks_, blocks_),
                   PartOf(outputs_, filter_.width, task / blocks_, column_parts_),
                   reinterpret_cast<float*>(scratch) + share * share_floats_)) {
        finite = false;
      }
    });
    if (!finite) direct_->Run(context);
  }

  std::string name() const override { return panel_.target.KernelName("winograd"); }
  size_t scratch_bytes() const override {
    return std::max(shares_ * share_floats_ * sizeof(float), direct_->scratch_bytes());
  }

 private:
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  // In the output.
  Corner CornerOf(int64_t square) const {
    const int64_t across = CeilDiv(width_.output, kWinogradOutputs);
    const int64_t down = CeilDiv(height_.output, kWinogradOutputs);
    return {square / across / down, square / across % down * kWinogradOutputs,
            square % across * kWinogradOutputs};
  }

  const float* ImageOf(void* const* operands, Corner corner) const {
    return static_cast<float*>(operands[0]) + corner.image * height_.input * width_.input * inputs_;
  }

  ImageSquare InputOf(Corner corner) const {
    return {height_.input, width_.input, inputs_, corner.y - height_.padding,
            corner.x - width_.padding};
  }

  bool RunTask(void* const* operands, Interval squares, Interval columns, float* scratch) const {
    for (int64_t i = squares.begin; i < squares.end; ++i) {
      const Corner corner = CornerOf(i);
      transforms_.input(ImageOf(operands, corner), InputOf(corner),
                        scratch + (i - squares.begin) * kWinogradPoints * point_, point_);
    }
    bool finite = true;
    for (int64_t column = columns.begin; column < columns.end; column += filter_.width) {
      const int64_t count = filter_.RowOf(column);
      MultiplyPanel(static_cast<float*>(operands[1]), squares.end - squares.begin, column,
                    columns.end, scratch);
      for (int64_t i = squares.begin; i < squares.end; ++i) {
        const float* sums = scratch + input_floats_ + (i - squares.begin) * SumRow(count);
        finite &= FinishSquare(operands, CornerOf(i), column, count, sums);
      }
    }
    return finite;
  }

  void MultiplyPanel(const float* packed, int64_t squares, int64_t column, int64_t end,
                     float* scratch) const {
    const int64_t count = filter_.RowOf(column);
    float* sums = scratch + input_floats_;
    float* points = sums + sum_floats_;
    PanelProduct product{
        .rows = squares, .columns = count, .b_row = count, .out_row = SumRow(count)};
    // The next panel is fetched meanwhile, a slice with each product.
    const int64_t next = column + count;
    const int64_t slice = next < end ? CeilDiv(filter_.depth * filter_.RowOf(next),
                                               CeilDiv(inputs_, depth_) * kWinogradPoints)
                                     : 0;
    const float* upcoming = packed + next * filter_.depth;
    for (int64_t k = 0; k < inputs_; k += depth_) {
      product.depth = std::min(depth_, inputs_ - k);
      product.accumulate = k > 0;
      const int64_t filter_point = FilterPoint(product.depth, count);
      for (int64_t point = 0; point < kWinogradPoints; ++point, upcoming += slice) {
        if (point % kWinogradSide == 0) {
          transforms_.filter(point / kWinogradSide, packed + filter_.OffsetOf(k, column),
                             inputs_ * count, product.depth * count, points, filter_point);
        }
        product.a = {scratch + point * point_ + k, kWinogradPoints * point_, 1};
        product.b = points + point % kWinogradSide * filter_point;
        product.out = sums + point * count;
        if (slice > 0) panel_.FetchDuring(product, upcoming, slice);
        panel_.multiply(product);
      }
    }
  }

  bool FinishSquare(void* const* operands, Corner corner, int64_t column, int64_t count,
                    const float* sums) const {
    const auto [image, y, x] = corner;
    const int64_t offset = image * height_.output * width_.output * outputs_ + column;
    const Finish finish = Finish::Of(epilogue_, operands + 2).At(offset, column);
    float* out = static_cast<float*>(operands[2 + epilogue_.operands()]) + offset;
    const uint32_t blanks = transforms_.blanks(ImageOf(operands, corner), InputOf(corner));
    const bool finite = transforms_.output(sums, count, blanks, finish,
                                           {height_.output, width_.output, outputs_, y, x}, out);
    if (!epilogue_.activation.is_smooth()) return finite;
    for (int64_t line = y; line < std::min(y + kWinogradOutputs, height_.output); ++line) {
      const int64_t at = (line * width_.output + x) * outputs_;
      panel_.apply_smooth(finish.At(at, 0), out + at, outputs_,
                          std::min(kWinogradOutputs, width_.output - x), count);
    }
    return finite;
  }

  PanelRoutines panel_;
  WinogradRoutines transforms_;
  KernelPtr direct_;
  Epilogue epilogue_;
  PackedMatrix filter_;
  Axis height_;
  Axis width_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t squares_;
  int64_t point_;  // Floats from one transformed point of the input to the next.
  int64_t depth_;
  int shares_;
  int64_t blocks_ = 1;
  int64_t column_parts_ = 1;
  // A share's scratch has the points of the input, of the sums and of the weights.
  int64_t input_floats_ = 0;
  int64_t sum_floats_ = 0;
  int64_t share_floats_ = 0;
};

}  // namespace

bool SuitsWinograd(const Convolution& convolution, const Threads& threads) {
  constexpr int64_t kFewestChannels = 32;
  const Window& window = convolution.window;
  const int64_t lanes = ChoosePanelRoutines().target.lanes;
  const auto fills_vectors = [&](int64_t channels) {
    return channels >= kFewestChannels && channels % lanes == 0;
  };
  if (convolution.groups != 1 || window.kernel != Extents{3, 3} || window.stride != Extents{1, 1} ||
      window.dilation != Extents{1, 1} || !fills_vectors(convolution.inputs()) ||
      !fills_vectors(convolution.outputs())) {
    return false;
  }
  // It has fewer tasks than the direct method, and must keep at least half the threads busy.
  const PackedMatrix filter = PackedMatrix::Of(convolution);
  const int64_t tasks = std::max<int64_t>(SquaresOf(convolution) / kFewestSquares, 1) *
                        CeilDiv(convolution.outputs(), filter.width);
  if (2 * tasks <
      threads.SharesFor(static_cast<double>(Product({convolution.pixels(), filter.floats()})) / 32))
    return false;
  // Transforming the weights costs as much as this many more squares.
  constexpr int64_t kFilterSquares = 10;
  return (SquaresOf(convolution) + kFilterSquares) * kWinogradPoints < convolution.pixels() * kTaps;
}

KernelPtr PrepareWinograd(const Convolution& convolution, const Epilogue& epilogue,
                          const Threads& threads) {
  return std::make_unique<WinogradKernel>(convolution, epilogue, threads);
}

}  // namespace isotrace::kernels
