#include "isotrace/kernels/simd/attention.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>

#include "isotrace/kernels/parallel.h"
#include "isotrace/kernels/simd/online_softmax.h"
#include "isotrace/kernels/simd/panel.h"
#include "isotrace/kernels/simd/repack.h"

namespace isotrace::kernels {
namespace {

// Their scores for one panel of queries stay in the first-level cache.
constexpr int64_t kBlockKeys = 128;

// It works on transposes: a panel of queries is the right matrix of keys * queries', and their
// weights that of values' * weights. Keys and values are then read where they lie, with no packing.
class AttentionKernel final : public Kernel {
 public:
  explicit AttentionKernel(const Attention& attention)
      : panel_(ChoosePanelRoutines()),
        repack_(ChooseRepackRoutines()),
        softmax_(ChooseSoftmaxRoutines()),
        attention_(attention),
        batch_rank_(attention.out.rank() - 2),
        queries_(attention.query.sizes[batch_rank_]),
        keys_(attention.key.sizes[batch_rank_]),
        depth_(attention.key.sizes.back()),
        width_(attention.value.sizes.back()),
        heads_(attention.out.numel() / (queries_ * width_)),
        block_queries_(
            EvenBlock(CeilDiv(queries_, panel_.target.lanes), panel_.width / panel_.target.lanes) *
            panel_.target.lanes),
        share_floats_((2 + depth_ + width_ + std::min(keys_, kBlockKeys)) * block_queries_) {
    const double vectors = static_cast<double>(heads_ * CeilDiv(queries_, panel_.target.lanes));
    threads_ = ThreadsFor(vectors * static_cast<double>((keys_ + 16) * (16 + depth_ + width_)));
  }

  void Run(void* const* operands, std::byte* scratch) const override {
    const int64_t blocks = CeilDiv(queries_, block_queries_);
    BalancedFor(threads_, heads_ * blocks, [&](int64_t task, int share) {
      RunBlock(operands, task / blocks, task % blocks * block_queries_,
               reinterpret_cast<float*>(scratch) + share * share_floats_);
    });
  }

  std::string name() const override { return panel_.target.KernelName("attention"); }
  size_t scratch_bytes() const override { return threads_ * share_floats_ * sizeof(float); }

 private:
  StridedMatrix Locate(const void* data, const Layout& layout, int64_t head) const {
    return {
        static_cast<const float*>(data) + OffsetOf(head, layout.sizes, layout.strides, batch_rank_),
        layout.strides[batch_rank_], layout.strides.back()};
  }

  // How many keys there are up to the last that any of the queries sees, and at least 1.
  int64_t SeenKeys(StridedMatrix mask, int64_t first, int64_t queries) const {
    int64_t seen = attention_.causal ? std::min(keys_, first + queries) : keys_;
    const int64_t distinct = mask.column == 0 ? 1 : queries;
    for (; attention_.mask_selects && seen > 1; --seen) {
      const float* terms = mask.At(seen - 1, 0).data;
      int visible = 0;
#pragma omp simd reduction(+ : visible)
      for (int64_t i = 0; i < distinct; ++i) visible += std::isinf(terms[i]) ? 0 : 1;
      if (visible > 0) break;
    }
    return seen;
  }

  void RunBlock(void* const* operands, int64_t head, int64_t first, float* scratch) const {
    const int64_t count = std::min(block_queries_, queries_ - first);
    const int64_t row = RoundUp(count, panel_.target.lanes);
    const SoftmaxState state{count, row, scratch, scratch + row, scratch + 2 * row, width_};
    float* queries = state.weighted + width_ * row;
    float* scores = queries + depth_ * row;
    repack_.pack(Locate(operands[0], attention_.query, head).At(first, 0).Transposed(), depth_,
                 count, queries, row);
    const StridedMatrix keys = Locate(operands[1], attention_.key, head);
    const StridedMatrix values = Locate(operands[2], attention_.value, head);
    const StridedMatrix mask =
        attention_.mask ? Locate(operands[3], *attention_.mask, head).At(first, 0).Transposed()
                        : StridedMatrix{};
    const int64_t seen = SeenKeys(mask, first, count);
    const int64_t step = EvenBlock(seen, kBlockKeys);
    for (int64_t key = 0; key < seen; key += step) {
      const int64_t taken = std::min(step, seen - key);
      panel_.multiply({.rows = taken,
                       .columns = row,
                       .depth = depth_,
                       .a = keys.At(key, 0),
                       .b = queries,
                       .b_row = row,
                       .out = scores,
                       .out_row = row});
      softmax_.weigh({.scores = scores,
                      .keys = taken,
                      .is_first = key == 0,
                      .scale = attention_.scale,
                      .mask = mask.At(key, 0),
                      .mask_selects = attention_.mask_selects,
                      .reach = attention_.causal ? first - key : taken},
                     state);
      panel_.multiply({.rows = width_,
                       .columns = row,
                       .depth = taken,
                       .a = values.At(key, 0).Transposed(),
                       .b = scores,
                       .b_row = row,
                       .out = state.weighted,
                       .out_row = row,
                       .accumulate = key > 0});
    }
    softmax_.normalize(state, attention_.unseeing);
    const Layout& out = attention_.out;
    const int64_t out_row = out.strides[batch_rank_];
    repack_.transpose(state.weighted, row, count, width_,
                      static_cast<float*>(operands[attention_.mask ? 4 : 3]) +
                          OffsetOf(head, out.sizes, out.strides, batch_rank_) + first * out_row,
                      out_row);
  }

  PanelRoutines panel_;
  RepackRoutines repack_;
  SoftmaxRoutines softmax_;
  Attention attention_;
  size_t batch_rank_;
  int64_t queries_;
  int64_t keys_;
  int64_t depth_;
  int64_t width_;
  int64_t heads_;
  int64_t block_queries_;
  int64_t share_floats_;  // The softmax's state, the queries and one block's scores.
  int threads_ = 1;
};

}  // namespace

KernelPtr PrepareAttention(const Attention& attention) {
  return std::make_unique<AttentionKernel>(attention);
}

}  // namespace isotrace::kernels
