#include "isotrace/kernels/simd/gemm/patches.h"

#include <algorithm>

namespace isotrace::kernels {
namespace {

// Starting a run costs about as much as two of its elements.
constexpr int64_t kShortRun = 32;

}  // namespace

Patches::Patches(const Window& window)
    : depth_(Axis::FromEnd(window, 2)),
      height_(Axis::FromEnd(window, 1)),
      width_(Axis::FromEnd(window, 0)),
      channels_(window.input[1]),
      run_taps_(channels_ < kShortRun && width_.dilation == 1 ? width_.kernel : 1),
      runs_(Product(window.kernel) / run_taps_),
      zeros_(run_taps_ * channels_) {}

size_t Patches::ScratchBytes(int64_t rows) const {
  return rows * runs_ * (sizeof(float*) + (run_taps_ > 1 ? zeros_.size() * sizeof(float) : 0));
}

const float* Patches::EdgeRun(const float* line, int64_t x, float*& spare) const {
  const int64_t first = std::max<int64_t>(x, 0);
  const int64_t end = std::min(x + run_taps_, width_.input);
  if (line == nullptr || first >= end) return zeros_.data();
  float* run = spare;
  spare = std::fill_n(run, zeros_.size(), 0.0F);
  std::copy(line + first * channels_, line + end * channels_, run + (first - x) * channels_);
  return run;
}

const float* const* Patches::Locate(const float* image, Interval rows, void* scratch) const {
  const int64_t count = rows.end - rows.begin;
  auto* table = static_cast<const float**>(scratch);
  auto* spare = reinterpret_cast<float*>(table + runs_ * count);
  const Axis width = width_;
  const int64_t channels = channels_;
  const int64_t last_start = width.input - run_taps_;
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t out_line = row / width.output;
    const int64_t first = row % width.output;
    const int64_t pixels = std::min(width.output - first, rows.end - row);
    const float** entries = table + (row - rows.begin);
    for (int64_t tap = 0; tap < depth_.kernel * height_.kernel; ++tap) {
      const int64_t z = depth_.At(out_line / height_.output % depth_.output, tap / height_.kernel);
      const int64_t y = height_.At(out_line % height_.output, tap % height_.kernel);
      const int64_t plane = out_line / height_.output / depth_.output * depth_.input + z;
      const float* line = depth_.Holds(z) && height_.Holds(y)
                              ? image + (plane * height_.input + y) * width.input * channels
                              : nullptr;
      for (int64_t across = 0; across < width.kernel; across += run_taps_, entries += count) {
        for (int64_t i = 0, x = width.At(first, across); i < pixels; ++i, x += width.stride) {
          const bool inside = line != nullptr && x >= 0 && x <= last_start;
          entries[i] = inside ? line + x * channels : EdgeRun(line, x, spare);
        }
      }
    }
    row += pixels;
  }
  return table;
}

}  // namespace isotrace::kernels
