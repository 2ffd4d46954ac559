#include "isotrace/kernels/simd/gemm/typed.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "isotrace/kernels/run_context.h"
#include "isotrace/kernels/simd/gemm/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm/typed.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// A task is a block of rows by one panel of columns. It packs that panel of b a step at a time, and
// reads a where it lies.
template <typename T>
class TypedGemm final : public Kernel {
 public:
  TypedGemm(const Matmul& matmul, const Threads& threads)
      : matmul_(matmul),
        panels_(CeilDiv(matmul.n(), kWidth)),
        shares_(threads.SharesFor(static_cast<double>(matmul.out.numel()) *
                                  static_cast<double>(matmul.k()) / kCount)),
        block_rows_(RoundUp(
            EvenBlock(matmul.m(),
                      std::min(kBlockRows,
                               CeilDiv<int64_t>(matmul.m() * panels_ * matmul.batches(), shares_))),
            kTileRows)),
        blocks_(CeilDiv(matmul.m(), block_rows_)) {}

  void Run(const RunContext& context) const override {
    context.threads.BalancedFor(shares_, matmul_.batches() * blocks_ * panels_,
                                [&](int64_t task, int share) { RunTask(context, task, share); });
  }

  std::string name() const override { return TargetInfo{HWY_TARGET}.KernelName("gemm"); }
  size_t scratch_bytes() const override { return shares_ * kDepth * kWidth * sizeof(T); }

 private:
  using Lanes = hn::CappedTag<T, kLanes>;
  static constexpr int64_t kCount = hn::MaxLanes(Lanes()), kWidth = kPanelVectors * kCount;
  static constexpr int64_t kDepth = 128, kBlockRows = 384;

  struct Matrix {
    Matrix At(int64_t i, int64_t j) const { return {data + i * row + j * column, row, column}; }

    T* data;
    int64_t row, column;
  };

  void RunTask(const RunContext& context, int64_t task, int share) const {
    const size_t rank = matmul_.batch_rank();
    const auto matrix = [&](size_t operand, const Layout& layout) {
      const int64_t offset = OffsetOf(task / panels_ / blocks_, layout.sizes, layout.strides, rank);
      return Matrix{context.operand<T>(operand) + offset, layout.strides[rank],
                    layout.strides.back()};
    };
    const Matrix a = matrix(0, matmul_.a), b = matrix(1, matmul_.b), out = matrix(2, matmul_.out);
    const int64_t first = task / panels_ % blocks_ * block_rows_, column = task % panels_ * kWidth;
    const int64_t end = std::min(matmul_.m(), first + block_rows_);
    const int64_t columns = std::min(kWidth, matmul_.n() - column);
    T* panel = reinterpret_cast<T*>(context.scratch) + share * kDepth * kWidth;
    for (int64_t k = 0; k < matmul_.k(); k += kDepth) {
      const int64_t depth = std::min(kDepth, matmul_.k() - k);
      PackPanel(b.At(k, column), depth, columns, panel);
      for (int64_t row = first; row < end; row += kTileRows) {
        MultiplyBlock(a.At(row, k), panel, depth, std::min(kTileRows, end - row), columns, k > 0,
                      out.At(row, column));
      }
    }
  }

  static void PackPanel(Matrix b, int64_t depth, int64_t columns, T* panel) {
    for (int64_t k = 0; k < depth; ++k, panel += kWidth) {
      if (b.column == 1 && columns == kWidth) {
        for (int64_t j = 0; j < kWidth; j += kCount)
          hn::Store(hn::LoadU(Lanes(), b.At(k, j).data), Lanes(), panel + j);
      } else {
        for (int64_t j = 0; j < kWidth; ++j) panel[j] = j < columns ? *b.At(k, j).data : 0;
      }
    }
  }

  // A short tile repeats its last row.
  static void MultiplyBlock(Matrix a, const T* panel, int64_t depth, int64_t rows, int64_t columns,
                            bool accumulates, Matrix out) {
    const Lanes tag;
    std::array<std::array<hn::Vec<Lanes>, kPanelVectors>, kTileRows> sums;
    std::array<const T*, kTileRows> starts;
    ISOTRACE_UNROLL
    for (int64_t i = 0; i < kTileRows; ++i) {
      starts[i] = a.At(std::min(i, rows - 1), 0).data;
      ISOTRACE_UNROLL
      for (int j = 0; j < kPanelVectors; ++j) sums[i][j] = hn::Zero(tag);
    }
    for (int64_t k = 0; k < depth; ++k, panel += kWidth) {
      ISOTRACE_UNROLL
      for (int64_t i = 0; i < kTileRows; ++i) {
        const auto x = hn::Set(tag, starts[i][k * a.column]);
        ISOTRACE_UNROLL
        for (int j = 0; j < kPanelVectors; ++j)
          sums[i][j] = hn::MulAdd(x, hn::Load(tag, panel + j * kCount), sums[i][j]);
      }
    }
    ISOTRACE_UNROLL
    for (int64_t i = 0; i < kTileRows; ++i) {
      ISOTRACE_UNROLL
      for (int j = 0; j < kPanelVectors; ++j) {
        if (i < rows && j * kCount < columns)
          Finish(sums[i][j], columns - j * kCount, accumulates, out.At(i, j * kCount).data);
      }
    }
  }

  static HWY_NOINLINE void Finish(hn::Vec<Lanes> sum, int64_t count, bool accumulates, T* out) {
    if (accumulates) sum = hn::Add(sum, hn::LoadN(Lanes(), out, count));
    hn::StoreN(sum, Lanes(), out, count);
  }

  Matmul matmul_;
  int64_t panels_;
  int shares_;
  int64_t block_rows_;
  int64_t blocks_;
};

}  // namespace

KernelPtr TypedGemmOfTarget(DType dtype, const Matmul& matmul, const Threads& threads) {
  if (dtype == DType::kFloat64) return std::make_unique<TypedGemm<double>>(matmul, threads);
  if (dtype == DType::kInt32) return std::make_unique<TypedGemm<int32_t>>(matmul, threads);
  return std::make_unique<TypedGemm<int64_t>>(matmul, threads);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(TypedGemmOfTarget);

KernelPtr PrepareTypedGemm(DType dtype, const Matmul& matmul, const Threads& threads) {
  return HWY_DYNAMIC_DISPATCH(TypedGemmOfTarget)(dtype, matmul, threads);
}

}  // namespace isotrace::kernels
#endif
