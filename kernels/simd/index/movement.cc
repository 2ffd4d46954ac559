#include "isotrace/kernels/simd/index/movement.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/simd/gemm/repack.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

double CyclesToMove(int64_t bytes) { return static_cast<double>(bytes) / 6; }

// Copies tiles of the two innermost loops. When the layouts disagree, these are the innermost
// dimension of each, so that both sides use whole cache lines.
class CopyKernel final : public Kernel {
 public:
  CopyKernel(DType dtype, const Layout& from, const Layout& to, const Threads& threads)
      : routines_(ChooseRepackRoutines()),
        bytes_(static_cast<int64_t>(ByteSize(dtype))),
        loop_{to.sizes, {from.strides, to.strides}},
        shares_(threads.SharesFor(CyclesToMove(to.numel() * bytes_))) {
    loop_.Permute(to.Order());
    loop_.Simplify(2);
    row_dim_ = loop_.sizes.size() - 2;
    const bool strided = loop_.strides[0].back() > 1;
    for (size_t dim = 0; strided && dim < row_dim_; ++dim) {
      if (loop_.strides[0][dim] != 1) continue;
      std::swap(loop_.sizes[dim], loop_.sizes[row_dim_]);
      for (Extents& strides : loop_.strides) std::swap(strides[dim], strides[row_dim_]);
    }
    constexpr int64_t kTileElements = 4096;
    tile_columns_ = std::min(loop_.sizes.back(), strided ? 64 : kTileElements);
    tile_rows_ = kTileElements / tile_columns_;
  }

  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    if (operands[0] == operands[1] && MayOverwrite(0, 0)) return;
    const int64_t rows = loop_.sizes[row_dim_];
    const int64_t columns = loop_.sizes.back();
    const int64_t column_tiles = CeilDiv(columns, tile_columns_);
    const int64_t plane_tiles = CeilDiv(rows, tile_rows_) * column_tiles;
    const int64_t tiles = Product(loop_.sizes) / (rows * columns) * plane_tiles;
    threads.ParallelFor(shares_, tiles, [&](int64_t begin, int64_t end, int /*share*/) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t row = tile % plane_tiles / column_tiles * tile_rows_;
        const int64_t column = tile % column_tiles * tile_columns_;
        const auto locate = [&](size_t i) {
          const Extents& strides = loop_.strides[i];
          return static_cast<std::byte*>(operands[i]) +
                 bytes_ * (OffsetOf(tile / plane_tiles, loop_.sizes, strides, row_dim_) +
                           row * strides[row_dim_] + column * strides.back());
        };
        CopyTile(locate(0), locate(1), std::min(tile_rows_, rows - row),
                 std::min(tile_columns_, columns - column));
      }
    });
  }

  std::string name() const override { return routines_.target.KernelName("copy"); }

  bool MayOverwrite(size_t /*input*/, size_t /*output*/) const override {
    return loop_.strides[0] == loop_.strides[1];
  }

 private:
  template <int64_t kBytes>
  void CopyRow(const std::byte* from, std::byte* to, int64_t columns) const {
    const int64_t from_step = loop_.strides[0].back() * kBytes;
    const int64_t to_step = loop_.strides[1].back() * kBytes;
    for (int64_t j = 0; j < columns; ++j)
      std::memcpy(to + j * to_step, from + j * from_step, kBytes);
  }

  void CopyTile(const std::byte* from, std::byte* to, int64_t rows, int64_t columns) const {
    const int64_t from_row = loop_.strides[0][row_dim_];
    const int64_t from_column = loop_.strides[0].back();
    const int64_t to_row = loop_.strides[1][row_dim_];
    const bool dense_rows = loop_.strides[1].back() == 1;
    if (dense_rows && from_row == 1 && from_column > 1 && bytes_ == sizeof(float)) {
      routines_.transpose(reinterpret_cast<const float*>(from), from_column, rows, columns,
                          reinterpret_cast<float*>(to), to_row);
      return;
    }
    for (int64_t i = 0; i < rows; ++i, from += from_row * bytes_, to += to_row * bytes_) {
      if (dense_rows && from_column == 1) {
        std::memcpy(to, from, columns * bytes_);
      } else if (dense_rows && from_column == 0) {
        Fill(from, to, columns);
      } else if (bytes_ == 1) {
        CopyRow<1>(from, to, columns);
      } else if (bytes_ == 2) {
        CopyRow<2>(from, to, columns);
      } else if (bytes_ == 4) {
        CopyRow<4>(from, to, columns);
      } else {
        CopyRow<8>(from, to, columns);
      }
    }
  }

  // Doubles what is filled, so that memcpy's vectors do the work.
  void Fill(const std::byte* element, std::byte* to, int64_t columns) const {
    std::memcpy(to, element, bytes_);
    for (int64_t done = 1; done < columns; done *= 2) {
      std::memcpy(to + done * bytes_, to, std::min(done, columns - done) * bytes_);
    }
  }

  RepackRoutines routines_;
  int64_t bytes_;
  LoopNest loop_;
  int shares_;
  size_t row_dim_ = 0;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
};

int64_t CheckedIndex(int64_t index, const Slices& slices) {
  if (index < 0 || index >= slices.size) {
    Fail("index ", index, " is out of range for dimension ", slices.dim, " of size ", slices.size);
  }
  return index;
}

class IndexSelectKernel final : public Kernel {
 public:
  IndexSelectKernel(DType dtype, const Slices& slices, const Threads& threads)
      : slices_(slices),
        slice_bytes_(slices.inner * static_cast<int64_t>(ByteSize(dtype))),
        shares_(
            threads.SharesFor(CyclesToMove(slices.outer * slices.indices * (slice_bytes_ + 32)))) {}

  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    const auto* table = static_cast<const std::byte*>(operands[0]);
    const auto* indices = static_cast<const int64_t*>(operands[1]);
    auto* out = static_cast<std::byte*>(operands[2]);
    const int64_t count = slices_.outer * slices_.indices;
    threads.ParallelFor(shares_, count, [&](int64_t begin, int64_t end, int /*share*/) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = i / slices_.indices * slices_.size +
                            CheckedIndex(indices[i % slices_.indices], slices_);
        std::memcpy(out + i * slice_bytes_, table + row * slice_bytes_, slice_bytes_);
      }
    });
  }

  std::string name() const override { return "simd:index_select"; }

 private:
  Slices slices_;
  int64_t slice_bytes_;
  int shares_;
};

class IndexUpdateKernel final : public Kernel {
 public:
  IndexUpdateKernel(DType dtype, const Slices& slices, bool adds, const Threads& threads)
      : slices_(slices),
        slice_bytes_(slices.inner * static_cast<int64_t>(ByteSize(dtype))),
        adds_(adds),
        shares_(threads.SharesFor(CyclesToMove(slices.outer * slices.indices * slice_bytes_))) {}

  // Each share owns a range of the table's rows, so the result does not depend on the thread count.
  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    const auto* indices = static_cast<const int64_t*>(operands[0]);
    threads.ParallelFor(shares_, slices_.size, [&](int64_t begin, int64_t end, int /*share*/) {
      const auto [dim, outer, size, count, inner] = slices_;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t index = CheckedIndex(indices[i], slices_);
        if (index < begin || index >= end) continue;
        for (int64_t o = 0; o < outer; ++o) {
          Update(static_cast<std::byte*>(operands[1]) + (o * count + i) * slice_bytes_,
                 static_cast<std::byte*>(operands[2]) + (o * size + index) * slice_bytes_);
        }
      }
    });
  }

  std::string name() const override { return adds_ ? "simd:index_add" : "simd:index_copy"; }

 private:
  void Update(const void* from, void* to) const {
    if (!adds_) {
      std::memcpy(to, from, slice_bytes_);
      return;
    }
#pragma omp simd
    for (int64_t j = 0; j < slices_.inner; ++j) {
      static_cast<float*>(to)[j] += static_cast<const float*>(from)[j];
    }
  }

  Slices slices_;
  int64_t slice_bytes_;
  bool adds_;
  int shares_;
};

}  // namespace

KernelPtr PrepareCopy(DType dtype, const Layout& from, const Layout& to, const Threads& threads) {
  return std::make_unique<CopyKernel>(dtype, from, to, threads);
}

KernelPtr PrepareIndexSelect(DType dtype, const Slices& slices, const Threads& threads) {
  return std::make_unique<IndexSelectKernel>(dtype, slices, threads);
}

KernelPtr PrepareIndexAdd(const Slices& slices, const Threads& threads) {
  return std::make_unique<IndexUpdateKernel>(DType::kFloat32, slices, /*adds=*/true, threads);
}

KernelPtr PrepareIndexCopy(DType dtype, const Slices& slices, const Threads& threads) {
  return std::make_unique<IndexUpdateKernel>(dtype, slices, /*adds=*/false, threads);
}

}  // namespace isotrace::kernels
