#include "isotrace/kernels/simd/conv/unfolded.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/gemm/panel.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

// With fewer pixels in a block, packing or adding up the weights for each would take over.
constexpr int64_t kFewestRows = 48;

enum class Direction : uint8_t { kForward, kBackwardInput, kBackwardWeight };

// It goes through the output's pixels in blocks that fit the cache. A block's patches are
// [pixels, channels, taps], so that each group's lie in the order of its weights.
class UnfoldedKernel final : public Kernel {
 public:
  UnfoldedKernel(const Convolution& convolution, Direction direction, const Threads& threads)
      : convolution_(convolution),
        direction_(direction),
        depth_(Axis::FromEnd(convolution.window, 2)),
        height_(Axis::FromEnd(convolution.window, 1)),
        width_(Axis::FromEnd(convolution.window, 0)),
        channels_(convolution.inputs()),
        taps_(convolution.taps()),
        pixels_(convolution.pixels()),
        weights_(convolution.outputs() * (channels_ / convolution.groups) * taps_) {
    const int64_t fitting = PrivateCacheBytes() / (channels_ * taps_) / int64_t{sizeof(float)};
    rows_ = EvenBlock(pixels_, std::max(fitting, kFewestRows));
    shares_ = threads.SharesFor(static_cast<double>(rows_ * channels_ * taps_));
    whole_ = PrepareGemm(ProductOf(rows_), threads);
    last_ = PrepareGemm(ProductOf((pixels_ - 1) % rows_ + 1), threads);
    const int64_t partial = direction == Direction::kBackwardWeight ? weights_ : 0;
    patch_bytes_ = AlignUp(rows_ * channels_ * taps_ * sizeof(float));
    gemm_offset_ = patch_bytes_ + AlignUp(partial * sizeof(float));
  }

  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    auto* first = static_cast<float*>(operands[0]);
    auto* second = static_cast<float*>(operands[1]);
    auto* result = static_cast<float*>(operands[2]);
    auto* patches = reinterpret_cast<float*>(scratch);
    auto* partial = reinterpret_cast<float*>(scratch + patch_bytes_);
    if (direction_ == Direction::kBackwardInput)
      std::fill_n(result, Product(convolution_.window.input), 0.0F);
    for (int64_t row = 0; row < pixels_; row += rows_) {
      const Interval block = {row, std::min(pixels_, row + rows_)};
      const int64_t at = row * convolution_.outputs();
      const auto multiply = [&](std::array<void*, 3> matrices) {
        (block.end == pixels_ ? last_ : whole_)
            ->Run({matrices.data(), scratch + gemm_offset_, threads});
      };
      if (direction_ == Direction::kForward) {
        Unfold(first, block, patches, threads);
        multiply({patches, second, result + at});
      } else if (direction_ == Direction::kBackwardInput) {
        multiply({first + at, second, patches});
        Fold(patches, block, result, threads);
      } else {
        Unfold(second, block, patches, threads);
        multiply({first + at, patches, row == 0 ? result : partial});
        if (row > 0) std::transform(result, result + weights_, partial, result, std::plus());
      }
    }
  }

  std::string name() const override { return ChoosePanelRoutines().target.KernelName("unfolded"); }
  size_t scratch_bytes() const override {
    return gemm_offset_ + std::max(whole_->scratch_bytes(), last_->scratch_bytes());
  }

 private:
  // A product for each group.
  Matmul ProductOf(int64_t rows) const {
    const int64_t groups = convolution_.groups;
    const int64_t depth = channels_ / groups * taps_;
    const int64_t outputs = convolution_.outputs() / groups;
    const Layout patches = Layout::Dense({groups, rows, depth}, {1, 0, 2});
    const Layout output = Layout::Dense({groups, rows, outputs}, {1, 0, 2});
    const Layout weights = Layout::Dense({groups, outputs, depth});
    if (direction_ == Direction::kForward) return {patches, weights.Permuted({0, 2, 1}), output};
    if (direction_ == Direction::kBackwardInput) return {output, weights, patches};
    return {output.Permuted({0, 2, 1}), patches, weights};
  }

  // Calls `visit(tap, offset in the image)` for each tap of an output pixel, with -1 for padding.
  template <typename Visit>
  void ForEachTap(int64_t pixel, const Visit& visit) const {
    const int64_t column = pixel % width_.output;
    const int64_t line = pixel / width_.output % height_.output;
    const int64_t plane = pixel / width_.output / height_.output % depth_.output;
    const int64_t image = pixel / width_.output / height_.output / depth_.output;
    int64_t tap = 0;
    for (int64_t i = 0; i < depth_.kernel; ++i) {
      for (int64_t j = 0; j < height_.kernel; ++j) {
        const int64_t z = depth_.At(plane, i), y = height_.At(line, j);
        const bool has_line = depth_.Holds(z) && height_.Holds(y);
        const int64_t start =
            has_line ? ((image * depth_.input + z) * height_.input + y) * width_.input : 0;
        for (int64_t k = 0; k < width_.kernel; ++k) {
          const int64_t x = width_.At(column, k);
          visit(tap++, has_line && width_.Holds(x) ? (start + x) * channels_ : -1);
        }
      }
    }
  }

  void Unfold(const float* image, Interval block, float* patches, const Threads& threads) const {
    threads.ParallelFor(shares_, block.end - block.begin,
                        [&](int64_t begin, int64_t end, int /*share*/) {
                          for (int64_t row = begin; row < end; ++row) {
                            ForEachTap(block.begin + row, [&](int64_t tap, int64_t at) {
                              float* patch = patches + row * channels_ * taps_ + tap;
                              for (int64_t c = 0; c < channels_; ++c)
                                patch[c * taps_] = at < 0 ? 0 : image[at + c];
                            });
                          }
                        });
  }

  // Patches overlap, so threads share out the channels, in whole cache lines.
  void Fold(const float* patches, Interval block, float* image, const Threads& threads) const {
    const int shares = static_cast<int>(std::clamp<int64_t>(channels_ / kLineFloats, 1, shares_));
    threads.ParallelFor(shares, shares, [&](int64_t /*begin*/, int64_t /*end*/, int share) {
      const Interval part = PartOf(channels_, kLineFloats, share, shares);
      for (int64_t row = 0; row < block.end - block.begin; ++row) {
        ForEachTap(block.begin + row, [&](int64_t tap, int64_t at) {
          const float* patch = patches + row * channels_ * taps_ + tap;
          for (int64_t c = part.begin; at >= 0 && c < part.end; ++c)
            image[at + c] += patch[c * taps_];
        });
      }
    });
  }

  Convolution convolution_;
  Direction direction_;
  Axis depth_, height_, width_;
  int64_t channels_, taps_, pixels_, weights_;
  int64_t rows_ = 0;  // Pixels in a block.
  int shares_ = 1;
  KernelPtr whole_, last_;
  // The scratch has the patches, one block's part of the weights' gradient, and the product's own.
  size_t patch_bytes_ = 0;
  size_t gemm_offset_ = 0;
};

}  // namespace

KernelPtr PrepareUnfoldedConvolution(const Convolution& convolution, const Threads& threads) {
  return std::make_unique<UnfoldedKernel>(convolution, Direction::kForward, threads);
}

KernelPtr PrepareUnfoldedBackwardInput(const Convolution& convolution, const Threads& threads) {
  return std::make_unique<UnfoldedKernel>(convolution, Direction::kBackwardInput, threads);
}

KernelPtr PrepareUnfoldedBackwardWeight(const Convolution& convolution, const Threads& threads) {
  return std::make_unique<UnfoldedKernel>(convolution, Direction::kBackwardWeight, threads);
}

}  // namespace isotrace::kernels
