#include "isotrace/kernels/simd/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>

#include "isotrace/kernels/simd/attention/online_softmax.h"
#include "isotrace/kernels/simd/gemm/panel.h"
#include "isotrace/kernels/simd/gemm/repack.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

// Their scores for one panel of queries stay in the first-level cache.
constexpr int64_t kBlockKeys = 128;

// It works on transposes: a panel of queries is the right matrix of keys * queries', and their
// weights that of values' * weights. Keys and values are then read where they lie, with no packing.
class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const Attention& attention, const Threads& threads)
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
        share_floats_((2 + depth_ + width_ + std::min(keys_, kBlockKeys)) * block_queries_ +
                      kLineFloats) {
    const auto is_dense = [](const Layout& layout) { return layout.strides.back() == 1; };
    is_few_ = queries_ <= panel_.target.lanes / 4 && width_ % panel_.target.lanes == 0 &&
              is_dense(attention.query) && is_dense(attention.key) && is_dense(attention.value) &&
              attention.value.strides[batch_rank_] != 0;
    shares_mask_ = attention.mask &&
                   std::all_of(attention.mask->strides.begin(), attention.mask->strides.end() - 2,
                               [](int64_t stride) { return stride == 0; });
    shares_ = threads.SharesFor(CyclesFor(keys_));
  }

  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    // Such as the filled part of a cache, which is found once if all heads share their mask.
    const int64_t keys =
        shares_mask_ ? SeenKeys(MaskAt(operands, 0, 0), keys_, 0, queries_) : keys_;
    const int64_t step = is_few_ ? 1 : block_queries_;
    const int64_t blocks = CeilDiv(queries_, step);
    threads.BalancedFor(std::min(shares_, threads.SharesFor(CyclesFor(keys))), heads_ * blocks,
                        [&](int64_t task, int share) {
                          const Block block{operands, task / blocks, task % blocks * step, keys};
                          float* own = reinterpret_cast<float*>(scratch) + share * share_floats_;
                          return is_few_ ? RunQuery(block, own) : RunBlock(block, own);
                        });
  }

  std::string name() const override { return panel_.target.KernelName("attention"); }
  size_t scratch_bytes() const override { return shares_ * share_floats_ * sizeof(float); }

 private:
  struct Block {
    void* const* operands;
    int64_t head;
    int64_t first;  // Query.
    int64_t keys;   // Those after them are hidden.
  };

  double CyclesFor(int64_t keys) const {
    return static_cast<double>(heads_ * CeilDiv(queries_, panel_.target.lanes)) *
           static_cast<double>((keys + 16) * (16 + depth_ + width_));
  }

  StridedMatrix Locate(const void* data, const Layout& layout, int64_t head) const {
    return {
        static_cast<const float*>(data) + OffsetOf(head, layout.sizes, layout.strides, batch_rank_),
        layout.strides[batch_rank_], layout.strides.back()};
  }

  // As [keys, queries].
  StridedMatrix MaskAt(void* const* operands, int64_t head, int64_t first) const {
    if (!attention_.mask) return {};
    return Locate(operands[3], *attention_.mask, head).At(first, 0).Transposed();
  }

  float* OutputOf(const Block& block) const {
    const Layout& out = attention_.out;
    return static_cast<float*>(block.operands[attention_.mask ? 4 : 3]) +
           OffsetOf(block.head, out.sizes, out.strides, batch_rank_) +
           block.first * out.strides[batch_rank_];
  }

  // How many keys there are up to the last that any of the queries sees, and at least 1.
  int64_t SeenKeys(StridedMatrix mask, int64_t keys, int64_t first, int64_t queries) const {
    const int64_t all = attention_.causal ? std::min(keys, first + queries) : keys;
    if (!attention_.mask) return all;
    if (mask.column == 0) queries = 1;
    int64_t seen = all;
    int finite = 0;  // Of the terms that hide the last keys.
    for (; seen > 1; --seen) {
      const float* terms = mask.At(seen - 1, 0).data;
      int hidden = 0, infinite = 0;
      if (queries == 1) {
        hidden = terms[0] <= kHidingTerm ? 1 : 0;
        infinite = std::isinf(terms[0]) ? 1 : 0;
      } else {
#pragma omp simd reduction(+ : hidden, infinite)
        for (int64_t i = 0; i < queries; ++i) {
          hidden += terms[i] <= kHidingTerm ? 1 : 0;
          infinite += std::isinf(terms[i]) ? 1 : 0;
        }
      }
      if (hidden < queries) break;
      finite |= hidden - infinite;
    }
    // A finite term hides a key only beside one that is far greater.
    for (int64_t i = 0; finite != 0 && i < queries; ++i) {
      const int64_t end = attention_.causal ? std::min(seen, first + i + 1) : seen;
      int64_t key = 0;
      while (key < end && !(mask.At(key, 0).data[i] > kHidingTerm / 2)) ++key;
      if (key == end) return all;
    }
    return seen;
  }

  // Too few queries to fill a vector go one at a time, as when decoding.
  void RunQuery(const Block& block, float* scratch) const {
    const auto [operands, head, first, limit] = block;
    float* out = OutputOf(block);
    const SoftmaxState state{1, 1, scratch, scratch + 1, out, width_};
    float* scores = scratch + kLineFloats;
    const float* query = Locate(operands[0], attention_.query, head).At(first, 0).data;
    const StridedMatrix keys = Locate(operands[1], attention_.key, head);
    const StridedMatrix values = Locate(operands[2], attention_.value, head);
    const StridedMatrix mask = MaskAt(operands, head, first);
    const int64_t seen = SeenKeys(mask, limit, first, 1);
    for (int64_t key = 0; key < seen; key += kBlockKeys) {
      const int64_t taken = std::min(kBlockKeys, seen - key);
      softmax_.weigh_lone(
          {query, keys.At(key, 0), depth_},
          {scores, taken, key == 0, attention_.scale, mask.At(key, 0), attention_.mask_selects},
          state);
      for (int64_t j = 0; j < width_; j += panel_.width) {
        panel_.multiply({.rows = 1,
                         .columns = std::min(panel_.width, width_ - j),
                         .depth = taken,
                         .a = {scores, 0, 1},
                         .b = values.At(key, j).data,
                         .b_row = values.row,
                         .out = out + j,
                         .accumulate = key > 0});
      }
    }
    const float factor = *state.total == 0 ? attention_.fully_masked_value : 1 / *state.total;
    for (int64_t j = 0; j < width_; ++j) out[j] *= factor;
  }

  void RunBlock(const Block& block, float* scratch) const {
    const auto [operands, head, first, limit] = block;
    const int64_t count = std::min(block_queries_, queries_ - first);
    const int64_t row = RoundUp(count, panel_.target.lanes);
    const SoftmaxState state{count, row, scratch, scratch + row, scratch + 2 * row, width_};
    float* queries = state.weighted + width_ * row;
    float* scores = queries + depth_ * row;
    repack_.pack(Locate(operands[0], attention_.query, head).At(first, 0).Transposed(), depth_,
                 count, queries, row);
    const StridedMatrix keys = Locate(operands[1], attention_.key, head);
    const StridedMatrix values = Locate(operands[2], attention_.value, head);
    const StridedMatrix mask = MaskAt(operands, head, first);
    const int64_t seen = SeenKeys(mask, limit, first, count);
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
    softmax_.normalize(state, attention_.fully_masked_value);
    repack_.transpose(state.weighted, row, count, width_, OutputOf(block),
                      attention_.out.strides[batch_rank_]);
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
  bool is_few_ = false;
  bool shares_mask_ = false;
  int shares_ = 1;
};

}  // namespace

KernelPtr PrepareAttention(const Attention& attention, const Threads& threads) {
  return std::make_unique<AttentionKernel>(attention, threads);
}

}  // namespace isotrace::kernels
