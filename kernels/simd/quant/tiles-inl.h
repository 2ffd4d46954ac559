// Walks the tiles of rows of a NarrowProduct, and finishes each.
#if defined(ISOTRACE_KERNELS_SIMD_QUANT_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_QUANT_TILES_INL_H_
#undef ISOTRACE_KERNELS_SIMD_QUANT_TILES_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_QUANT_TILES_INL_H_
#endif

#include <array>

#include "hwy/highway.h"
#include "isotrace/kernels/simd/gemm/finish-inl.h"
#include "isotrace/kernels/simd/quant/narrow_panel.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

inline constexpr int kMostRows = kHasManyRegisters ? 6 : 4;

// What a tile fetches, a few addresses for each row of words. The fewer rows of activations, the
// sooner it is through the weights.
struct Fetch {
  const std::byte* data;
  int64_t stride;
};

constexpr int FetchesFor(int64_t rows) {
  return static_cast<int>(CeilDiv<int64_t>(kPanelWidth * 5, rows <= 3 ? 64 : 160));
}

class PanelTiles {
 public:
  // A tile takes `steps` rows of words.
  HWY_INLINE PanelTiles(const NarrowProduct& p, int64_t steps) : p_(p) {
    constexpr int64_t kFetchDistance = 4096;
    const int64_t bytes = p.row.padded_depth() / kGroupRows * p.format->group_bytes;
    const int64_t tiles = CeilDiv<int64_t>(p.rows, kMostRows);
    even_rows_ = p.rows / tiles;
    longer_ = p.rows % tiles;
    // A lone tile fetches just ahead of itself. Several share the next panel between them.
    share_ = CeilDiv(bytes, tiles);
    fetch = {p.groups + (tiles == 1 ? kFetchDistance : bytes) - share_,
             CeilDiv(share_, steps * FetchesFor(even_rows_ + (longer_ > 0 ? 1 : 0)))};
  }

  HWY_INLINE bool Next() {
    first_ += rows;
    if (first_ == p_.rows) return false;
    rows = even_rows_ + (longer_-- > 0 ? 1 : 0);
    a = p_.a + first_ * p_.row.bytes();
    fetch.data += share_;
    const float* residual = p_.finish.before != nullptr ? p_.finish.before : p_.finish.after;
    for (int64_t i = first_; i < first_ + rows; ++i) {
      for (int64_t j = 0; j < p_.columns; j += kAlignment / sizeof(float)) {
        __builtin_prefetch(p_.out + i * p_.out_row + j);
        if (residual != nullptr) __builtin_prefetch(residual + i * p_.out_row + j);
      }
    }
    return true;
  }

  HWY_INLINE void Store(const PanelRoutines& floats) const {
    const Finish finish = p_.finish.At(first_ * p_.out_row, 0);
    float* out = p_.out + first_ * p_.out_row;
    int64_t j = 0;
    for (; j + kLanes <= p_.columns; j += kLanes) StoreColumns(finish, j, kLanes, out);
    if (j < p_.columns) StoreColumns(finish, j, p_.columns - j, out);
    if (finish.activation.is_smooth())
      floats.apply_smooth(finish, out, p_.out_row, rows, p_.columns);
  }

  HWY_ALIGN std::array<float, kMostRows * kPanelWidth> totals;  // Dense rows of the panel's width.
  int64_t rows = 0;
  const std::byte* a = nullptr;
  Fetch fetch;

 private:
  HWY_INLINE void StoreColumns(const Finish& finish, int64_t column, int64_t count,
                               float* out) const {
    const ChannelFinish channels(finish, column, count);
    const int64_t out_row = p_.out_row, height = rows;
    for (int64_t i = 0; i < height; ++i)
      channels.Store(hn::Load(kTag, &totals[i * kPanelWidth + column]), out, i * out_row + column);
  }

  const NarrowProduct& p_;
  int64_t first_ = 0;
  int64_t even_rows_, longer_, share_;
};

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_QUANT_TILES_INL_H_
