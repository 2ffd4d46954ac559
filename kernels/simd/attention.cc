#include "isotrace/kernels/simd/attention.h"

#include <algorithm>
#include <memory>
#include <string>

#include "isotrace/kernels/parallel.h"
#include "isotrace/kernels/simd/panel.h"

namespace isotrace::kernels {
namespace {

// Queries whose scores are held at once.
constexpr int64_t kBlockQueries = 4 * kTileRows;

class AttentionKernel final : public Kernel {
 public:
  explicit AttentionKernel(const Attention& attention)
      : routines_(ChoosePanelRoutines()),
        attention_(attention),
        batch_rank_(attention.out.rank() - 2),
        queries_(attention.query.sizes[batch_rank_]),
        keys_(attention.key.sizes[batch_rank_]),
        depth_(attention.key.sizes.back()),
        width_(attention.value.sizes.back()),
        heads_(attention.out.numel() / (queries_ * width_)),
        score_row_(Padded(keys_)) {
    const double scores = static_cast<double>(heads_ * std::max(queries_, kTileRows)) *
                          static_cast<double>(std::max(keys_, routines_.target.lanes));
    threads_ = ThreadsFor(scores * (2 + static_cast<double>(depth_ + width_) / 16));
    share_floats_ = (depth_ + kBlockQueries) * score_row_ + keys_ * Padded(width_);
  }

  void Run(void* const* operands, std::byte* scratch) const override {
    const int64_t blocks = CeilDiv(queries_, kBlockQueries);
    ParallelFor(threads_, heads_ * blocks, [&](int64_t begin, int64_t end, int share) {
      float* keys = reinterpret_cast<float*>(scratch) + share * share_floats_;
      float* values = keys + depth_ * score_row_;
      float* scores = values + keys_ * Padded(width_);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t head = task / blocks;
        if (task == begin || task % blocks == 0) {
          const StridedMatrix key = Locate(operands[1], attention_.key, head);
          PackPanels({key.data, key.column, key.row}, depth_, keys_, keys);
          PackPanels(Locate(operands[2], attention_.value, head), keys_, width_, values);
        }
        RunBlock(operands, head, task % blocks * kBlockQueries, keys, values, scores);
      }
    });
  }

  std::string name() const override { return routines_.target.KernelName("attention"); }
  size_t scratch_bytes() const override { return threads_ * share_floats_ * sizeof(float); }

 private:
  int64_t Padded(int64_t columns) const {
    return CeilDiv(columns, routines_.target.lanes) * routines_.target.lanes;
  }
  // The last panel is only as wide as it has to be.
  int64_t PanelRow(int64_t columns, int64_t first) const {
    return std::min(routines_.width, Padded(columns - first));
  }

  StridedMatrix Locate(const void* data, const Layout& layout, int64_t head) const {
    return {
        static_cast<const float*>(data) + OffsetOf(head, layout.sizes, layout.strides, batch_rank_),
        layout.strides[batch_rank_], layout.strides.back()};
  }

  void PackPanels(StridedMatrix matrix, int64_t rows, int64_t columns, float* out) const {
    for (int64_t j = 0; j < columns; j += routines_.width) {
      routines_.pack(matrix.At(0, j), rows, std::min(routines_.width, columns - j), out + j * rows,
                     PanelRow(columns, j));
    }
  }

  // `product` has its rows, depth, a and output. `packed` is [packed_rows, packed_columns].
  void MultiplyPanels(PanelProduct product, int64_t columns, const float* packed,
                      int64_t packed_rows, int64_t packed_columns) const {
    product.a_tile = kTileRows * product.a.row;
    for (int64_t j = 0; j < columns; j += routines_.width, product.out += product.columns) {
      product.columns = std::min(routines_.width, columns - j);
      product.b = packed + j * packed_rows;
      product.b_row = PanelRow(packed_columns, j);
      routines_.multiply(product);
    }
  }

  void RunBlock(void* const* operands, int64_t head, int64_t first, const float* keys,
                const float* values, float* scores) const {
    const int64_t rows = std::min(kBlockQueries, queries_ - first);
    const int64_t seen = attention_.causal ? std::min(keys_, first + rows) : keys_;
    MultiplyPanels({.rows = rows,
                    .depth = depth_,
                    .a = Locate(operands[0], attention_.query, head).At(first, 0),
                    .out = scores,
                    .out_row = score_row_},
                   Padded(seen), keys, depth_, keys_);
    const StridedMatrix mask =
        attention_.mask ? Locate(operands[3], *attention_.mask, head) : StridedMatrix{};
    for (int64_t i = 0; i < rows; ++i) {
      float* row = scores + i * score_row_;
      const int64_t visible = attention_.causal ? std::min(seen, first + i + 1) : seen;
      routines_.softmax(row, visible, attention_.scale, mask.At(first + i, 0).data,
                        attention_.mask_selects);
      std::fill(row + visible, row + seen, 0.0F);
    }
    const Layout& out = attention_.out;
    const int64_t out_row = out.strides[batch_rank_];
    MultiplyPanels({.rows = rows,
                    .depth = seen,
                    .a = {scores, score_row_, 1},
                    .out = static_cast<float*>(operands[attention_.mask ? 4 : 3]) +
                           OffsetOf(head, out.sizes, out.strides, batch_rank_) + first * out_row,
                    .out_row = out_row},
                   width_, values, keys_, width_);
  }

  PanelRoutines routines_;
  Attention attention_;
  size_t batch_rank_;
  int64_t queries_;
  int64_t keys_;
  int64_t depth_;
  int64_t width_;
  int64_t heads_;
  int64_t score_row_;
  int threads_ = 1;
  int64_t share_floats_ = 0;  // One head's packed keys and values, and one block's scores.
};

}  // namespace

KernelPtr PrepareAttention(const Attention& attention) {
  return std::make_unique<AttentionKernel>(attention);
}

}  // namespace isotrace::kernels
