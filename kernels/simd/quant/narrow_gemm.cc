#include "isotrace/kernels/simd/quant/narrow_gemm.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/run_context.h"
#include "isotrace/kernels/simd/quant/narrow_panel.h"

namespace isotrace::kernels {
namespace {

using Grids = NarrowMatmul::Grids;

// Of quantised rows, which stay in the second-level cache beside a panel.
constexpr int64_t kRowBlockBytes = 192 << 10;
// A task takes at least about this long, in cycles.
constexpr int64_t kTaskCycles = 1 << 14;
// At least. An outlier takes as long as 10 to 30 other activations.
constexpr int64_t kActivationsPerOutlier = 128;

// A task is some panels for a block of rows. Each share quantises the blocks that its tasks need,
// so that none waits for another. An image is quantised first, and its pixels are then copied.
class NarrowGemm final : public Kernel {
 public:
  NarrowGemm(NarrowMatmul matmul, const Threads& threads)
      : p_(std::move(matmul)),
        routines_(p_.block == 0
                      ? ChooseBf16Routines()
                      : ChooseIntegerRoutines(p_.format->integers.bits, has_grid(), p_.use_vnni)),
        floats_(ChoosePanelRoutines()),
        row_{p_.k, p_.block, p_.block == 0 ? 0 : p_.format->integers.offset(),
             p_.block == 0 || has_grid() ? 0 : 2 + p_.k / kActivationsPerOutlier},
        pixel_(row_) {
    if (p_.format->width != floats_.width) {
      FailWith(absl::StatusCode::kFailedPrecondition,
               "matmul: the weights were packed for another instruction set");
    }
    const int64_t panels = CeilDiv(p_.n, floats_.width);
    // With few rows, reading the weights takes longer than multiplying by them.
    const auto cycles_for = [&](int64_t rows) {
      return CeilDiv<int64_t>(rows + 16, 2) * row_.value_bytes();
    };
    shares_ =
        threads.SharesFor(static_cast<double>(cycles_for(p_.m)) * static_cast<double>(panels));
    int64_t blocks = CeilDiv(p_.m, std::max(kRowBlockBytes / static_cast<int64_t>(row_.bytes()),
                                            8 * routines_.tile_rows));
    // Shares either read the same weights or quantise the same rows.
    if (blocks > 1 || (p_.m >= 32 * shares_ && p_.n <= 8 * p_.m))
      blocks = RoundUp<int64_t>(blocks, shares_);
    block_rows_ = std::min(p_.m, RoundUp(CeilDiv(p_.m, blocks), routines_.tile_rows));
    task_columns_ =
        floats_.width * EvenBlock(panels, CeilDiv(kTaskCycles, cycles_for(block_rows_)));
    // Pixels that are their own patches are plain rows.
    if (p_.window && Product(p_.window->kernel) == 1 && Product(p_.window->stride) == 1 &&
        Product(p_.window->input) == p_.m * p_.k) {
      p_.window.reset();
      p_.a_row = p_.k;
    }
    if (p_.window) {
      row_.most_outliers = pixel_.most_outliers = 0;
      pixel_.depth = p_.window->input[1];
      pixels_ = Product(p_.window->input) / pixel_.depth;
      zeros_.resize(pixel_.depth);
    }
    if (!has_grid()) return;
    ones_.resize(row_.bytes());
    const Grid whole = {1, 0};
    routines_.quantize(std::vector<float>(p_.k, 1).data(), row_, &whole, ones_.data());
  }

  void Run(const RunContext& context) const override {
    if (p_.window) QuantizeImage(context);
    for (int share = 0; share < shares_; ++share) BlockHeldBy(context, share) = -1;
    const int64_t across = CeilDiv(p_.n, task_columns_);
    const auto run = [&](int64_t task, int share) {
      RunTask(context, task / across, task % across * task_columns_, share);
    };
    context.threads.BalancedFor(shares_, CeilDiv(p_.m, block_rows_) * across, run);
  }

  std::string name() const override {
    return routines_.target.KernelName(absl::StrCat(p_.window ? "convolution" : "gemm",
                                                    p_.block == 0 ? "_bf16_by_" : "_i8_by_",
                                                    p_.format->name));
  }
  size_t scratch_bytes() const override {
    return shares_ * share_bytes() + (p_.window ? (pixels_ + 1) * pixel_.bytes() : 0);
  }

  // The residual, unless a smooth activation is stored in the output before that is read.
  bool MayOverwrite(size_t input, size_t /*output*/) const override {
    return p_.epilogue.has_residual() && std::cmp_equal(input, 1 + p_.epilogue.operands()) &&
           !p_.epilogue.activation.is_smooth();
  }

 private:
  bool has_grid() const { return p_.grids != Grids::kNone; }

  // A share's scratch has the index of a block of rows, and a line later those rows.
  size_t share_bytes() const { return kAlignment + block_rows_ * row_.bytes(); }
  int64_t& BlockHeldBy(const RunContext& context, int share) const {
    return *reinterpret_cast<int64_t*>(context.scratch + share * share_bytes());
  }
  // The one after the last stands for the padding.
  std::byte* PixelAt(const RunContext& context, int64_t index) const {
    return context.scratch + shares_ * share_bytes() + index * pixel_.bytes();
  }

  void Quantize(const RunContext& context, const float* x, int64_t index, std::byte* out) const {
    if (!has_grid()) return routines_.quantize(x, pixel_, nullptr, out);
    const size_t first = 2 + p_.epilogue.operands();
    const int64_t at = p_.grids == Grids::kOne ? 0 : index;
    const Grid grid = {context.operand<float>(first)[at], context.operand<float>(first + 1)[at]};
    routines_.quantize(x, pixel_, &grid, out);
  }

  void QuantizeImage(const RunContext& context) const {
    Quantize(context, zeros_.data(), 0, PixelAt(context, pixels_));
    context.threads.ParallelFor(shares_, pixels_, [&](int64_t begin, int64_t end, int /*share*/) {
      for (int64_t i = begin; i < end; ++i)
        Quantize(context, context.operand<float>(0) + i * pixel_.depth, 0, PixelAt(context, i));
    });
  }

  void GatherPatch(const RunContext& context, int64_t row, std::byte* out) const {
    const Axis depth = Axis::FromEnd(*p_.window, 2), height = Axis::FromEnd(*p_.window, 1),
               width = Axis::FromEnd(*p_.window, 0);
    const int64_t line = row / width.output, plane = line / height.output;
    const int64_t column = row % width.output, out_y = line % height.output;
    const int64_t image = plane / depth.output, out_z = plane % depth.output;
    const size_t values = pixel_.value_bytes();
    const size_t term_bytes = pixel_.blocks() * sizeof(NarrowRow::Terms);
    const std::byte* pixels = PixelAt(context, 0);
    const size_t pixel_bytes = pixel_.bytes();
    std::byte* terms = out + row_.value_bytes();
    for (int64_t i = 0; i < depth.kernel; ++i) {
      for (int64_t j = 0; j < height.kernel; ++j) {
        const int64_t z = depth.At(out_z, i), y = height.At(out_y, j);
        const int64_t first = ((image * depth.input + z) * height.input + y) * width.input;
        for (int64_t k = 0; k < width.kernel; ++k, out += values, terms += term_bytes) {
          const int64_t x = width.At(column, k);
          const bool inside = depth.Holds(z) && height.Holds(y) && width.Holds(x);
          const std::byte* pixel = pixels + (inside ? first + x : pixels_) * pixel_bytes;
          std::memcpy(out, pixel, values);
          std::memcpy(terms, pixel + values, term_bytes);
        }
      }
    }
  }

  void RunTask(const RunContext& context, int64_t block, int64_t first_column, int share) const {
    const int64_t first = block * block_rows_, rows = std::min(block_rows_, p_.m - first);
    std::byte* a = context.scratch + share * share_bytes() + kAlignment;
    const bool is_held = std::exchange(BlockHeldBy(context, share), block) == block;
    for (int64_t row = first; !is_held && row < first + rows; ++row) {
      std::byte* out = a + (row - first) * row_.bytes();
      if (p_.window) {
        GatherPatch(context, row, out);
      } else {
        Quantize(context, context.operand<float>(0) + row * p_.a_row, row, out);
      }
    }
    const Finish finish = Finish::Of(p_.epilogue, context.operands + 2);
    auto* out = context.operand<float>(2 + p_.epilogue.operands() + (has_grid() ? 2 : 0));
    for (int64_t column = first_column; column < std::min(p_.n, first_column + task_columns_);
         column += floats_.width) {
      const int64_t offset = first * p_.out_row + column;
      routines_.multiply(
          {.format = p_.format,
           .groups = context.operand<std::byte>(1) + p_.format->OffsetOf(p_.k, 0, column),
           .row = row_,
           .a = a,
           .ones = has_grid() ? ones_.data() : nullptr,
           .rows = rows,
           .columns = std::min(floats_.width, p_.n - column),
           .finish = finish.At(offset, column),
           .out = out + offset,
           .out_row = p_.out_row},
          floats_);
    }
  }

  NarrowMatmul p_;
  NarrowRoutines routines_;
  PanelRoutines floats_;
  NarrowRow row_;
  NarrowRow pixel_;  // What is quantised at once. Without a window it is a row.
  int shares_ = 1;
  int64_t block_rows_ = 0;
  int64_t task_columns_ = 0;
  int64_t pixels_ = 0;
  std::vector<float> zeros_;
  std::vector<std::byte> ones_;
};

}  // namespace

KernelPtr PrepareNarrowGemm(const NarrowMatmul& matmul, const Threads& threads) {
  return std::make_unique<NarrowGemm>(matmul, threads);
}

bool MultipliesIntegersFast() { return ChooseIntegerRoutines(8, false, true).is_fast; }
bool MultipliesBf16() { return ChooseBf16Routines().is_fast; }

}  // namespace isotrace::kernels
