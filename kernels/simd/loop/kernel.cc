// Runs a loop program tile by tile, with a register for each value that is in use.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <string>

#include "absl/container/inlined_vector.h"
#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/simd/loop/program.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

using Kind = LoopProgram::Step::Kind;

// Elements in a register. A few registers and the streams through them fit a 32 KiB cache, and
// choosing the next step costs little beside running it.
constexpr int64_t kTileElements = 1024;
constexpr int64_t kAccumulatorBytes = 8;

int64_t BytesOf(DType dtype) { return static_cast<int64_t>(ByteSize(dtype)); }

// The loop over all arrays, with rows and columns as its last two dimensions.
LoopNest MakeLoop(const LoopProgram& program, bool reduces_rows) {
  LoopNest loop{program.sizes(), {}};
  loop.strides.reserve(program.inputs().size() + program.outputs().size());
  for (const LoopProgram::Array& input : program.inputs()) loop.strides.push_back(input.strides);
  for (const LoopProgram::Array& output : program.outputs()) loop.strides.push_back(output.strides);
  if (!reduces_rows) {
    // Follow the memory order of the last array that is not broadcast, so of an output if any is.
    for (size_t i = loop.strides.size(); i-- > 0;) {
      const Layout layout{loop.sizes, loop.strides[i]};
      if (!layout.IsCompact()) continue;
      loop.Permute(layout.Order());
      break;
    }
  }
  loop.Simplify(2, reduces_rows ? 1 : 0);
  return loop;
}

// The last step that reads each value.
absl::InlinedVector<int, 16> LastUses(const LoopProgram& program) {
  absl::InlinedVector<int, 16> last_use(program.steps().size());
  for (int i = 0; i < std::ssize(last_use); ++i) {
    const LoopProgram::Step& step = program.steps()[i];
    last_use[i] = i;
    for (int j = 0; j < step.arity; ++j) last_use[step.arguments[j]] = i;
  }
  return last_use;
}

class LoopKernel final : public Kernel {
 public:
  LoopKernel(const LoopProgram& program, const Threads& threads)
      : transfers_(program.transfers()),
        lanes_(transfers_.target.lanes),
        inputs_(program.inputs().size()) {
    const bool reduces_rows =
        std::ranges::count(program.steps(), Kind::kReduceRows, &LoopProgram::Step::kind) > 0;
    loop_ = MakeLoop(program, reduces_rows);
    double cycles = 0.25 * static_cast<double>(loop_.strides.size());
    for (const LoopProgram::Step& step : program.steps()) cycles += step.cycles;
    shares_ = threads.SharesFor(cycles * static_cast<double>(Product(loop_.sizes)));
    ChooseTiles(reduces_rows);
    Reserve((loop_.strides.size() + program.steps().size()) * sizeof(TileView));
    DescribeArrays(program);
    Schedule(program);
    AssignPrefetches();
  }

  void Run(const RunContext& context) const override {
    // A sum's rounding depends on which thread takes which tiles, so that must not be left to
    // chance.
    if (shares_ > 1 && totals_.empty()) {
      const int64_t pieces = std::min(tiles_, shares_ * kPiecesPerThread);
      return context.threads.BalancedFor(shares_, pieces, [&](int64_t piece, int share) {
        const Interval tiles = PartOf(tiles_, 1, piece, pieces);
        RunTiles(tiles.begin, tiles.end, context.operands, context.scratch + share * share_bytes_);
      });
    }
    context.threads.ParallelFor(shares_, tiles_, [&](int64_t begin, int64_t end, int share) {
      RunTiles(begin, end, context.operands, context.scratch + share * share_bytes_);
    });
    for (const Total& total : totals_) FinishTotal(total, context);
  }

  std::string name() const override { return transfers_.target.KernelName("fused"); }
  size_t scratch_bytes() const override { return shares_ * share_bytes_; }

  bool MayOverwrite(size_t input, size_t output) const override {
    const Array& source = arrays_[input];
    const Array& target = arrays_[inputs_ + output];
    const Layout layout{loop_.sizes, loop_.strides[input]};
    return target.accumulators == 0 && source.element_bytes == target.element_bytes &&
           source.step <= target.step && layout.IsCompact() &&
           layout.SameAs({loop_.sizes, loop_.strides[inputs_ + output]});
  }

 private:
  struct Array {
    int64_t element_bytes = 0;
    bool is_direct = false;   // Steps can use its whole vectors as a register.
    size_t accumulators = 0;  // For a total, where a share has them in its scratch.
    int step = 0;             // The last step to read an input, or the one that makes an output.
  };

  struct Total {
    size_t array;
    int64_t count;
    DType dtype;
    DType accumulator;
    const Instruction* reduction;
  };

  // Arguments and results are positions among a tile's views: those of the arrays, and then those
  // of the program's steps.
  struct Step {
    enum class Kind : uint8_t { kLoad, kCompute, kStore };

    Kind kind = Kind::kCompute;
    bool varies = false;     // Whether the result does, along a row.
    bool whole_row = false;  // Whether it reads all the columns.
    TileRoutine routine = nullptr;
    std::array<int, 3> arguments = {};
    int result = 0;
    int64_t element_bytes = 0;
    int64_t lanes = 0;  // Of a vector of the result.
    size_t offset = 0;  // Of its register.
    int direct = -1;    // An output that may stand in for the register.
    int prefetch = -1;  // A dense array whose next tile this step fetches.
  };

  struct Constant {
    std::array<std::byte, kAlignment> vector;
    int result;
  };

  void ChooseTiles(bool whole_rows) {
    const int64_t columns = loop_.sizes.back();
    const int64_t rows = loop_.sizes[loop_.sizes.size() - 2];
    tile_columns_ = whole_rows ? columns : std::min(columns, kTileElements);
    tile_rows_ = std::clamp<int64_t>(kTileElements / RoundUp(tile_columns_, lanes_), 1, rows);
    column_tiles_ = CeilDiv(columns, tile_columns_);
    row_tiles_ = CeilDiv(rows, tile_rows_);
    tiles_ = Product(loop_.sizes) / (rows * columns) * row_tiles_ * column_tiles_;
    shares_ = static_cast<int>(std::min<int64_t>(shares_, tiles_));
  }

  size_t Reserve(size_t bytes) {
    return std::exchange(share_bytes_, share_bytes_ + AlignUp(bytes));
  }

  void DescribeArrays(const LoopProgram& program) {
    arrays_.reserve(loop_.strides.size());
    const auto add = [&](const LoopProgram::Array& array) {
      const bool is_dense = loop_.strides[arrays_.size()].back() == 1;
      arrays_.push_back({.element_bytes = BytesOf(array.dtype),
                         .is_direct = is_dense && array.dtype == RegisterTypeOf(array.dtype),
                         .step = array.step});
    };
    for (const LoopProgram::Array& input : program.inputs()) add(input);
    for (const LoopProgram::Array& output : program.outputs()) {
      add(output);
      if (output.reduction == nullptr) continue;
      int64_t count = 1;
      for (size_t dim = 0; dim < output.strides.size(); ++dim) {
        if (output.strides[dim] != 0) count *= program.sizes()[dim];
      }
      arrays_.back() = {.element_bytes = kAccumulatorBytes,
                        .accumulators = Reserve(RoundUp(count, lanes_) * kAccumulatorBytes)};
      totals_.push_back({arrays_.size() - 1, count, output.dtype,
                         AccumulatorTypeOf(program.steps()[output.step].type), output.reduction});
    }
  }

  // Turns the program's steps into ours, and gives each value a register that is free at the time.
  void Schedule(const LoopProgram& program) {
    const std::vector<LoopProgram::Step>& values = program.steps();
    const int first_value = static_cast<int>(arrays_.size());
    absl::InlinedVector<int, 16> last_use = LastUses(program);
    absl::InlinedVector<Step, 16> made(values.size());
    // Free registers, by whether they vary along a row and whether their elements have 8 bytes.
    std::array<absl::InlinedVector<size_t, 8>, 4> unused;
    const auto pool_of = [&](const Step& step) -> auto& {
      return unused[(step.varies ? 1 : 0) + (step.element_bytes == 8 ? 2 : 0)];
    };
    const auto release = [&](int value, int now) {
      if (last_use[value] != now || values[value].kind == Kind::kConstant) return;
      last_use[value] = -1;
      pool_of(made[value]).push_back(made[value].offset);
    };
    steps_.reserve(values.size() + program.outputs().size());
    for (int i = 0; i < std::ssize(values); ++i) {
      const LoopProgram::Step& value = values[i];
      const absl::Span<const int> arguments(value.arguments.data(), value.arity);
      Step& step = made[i] = {.routine = value.routine,
                              .result = first_value + i,
                              .element_bytes = BytesOf(value.type)};
      step.lanes = lanes_ * 4 / step.element_bytes;
      if (value.kind == Kind::kLoad) {
        step.kind = Step::Kind::kLoad;
        step.arguments[0] = static_cast<int>(value.bits);
        step.varies = loop_.strides[value.bits].back() != 0;
        // An input may be read where it stands, and so is in use for as long as its value is.
        arrays_[value.bits].step = last_use[i];
      }
      for (size_t j = 0; j < arguments.size(); ++j) {
        step.arguments[j] = first_value + arguments[j];
        step.varies |= made[arguments[j]].varies && value.kind == Kind::kMap;
        // A computed argument has the result's layout, so the result can go on top of it. A loaded
        // one may hold a single row for the whole tile, so it is released only afterwards.
        if (values[arguments[j]].kind != Kind::kLoad) release(arguments[j], i);
      }
      step.whole_row = step.varies || value.kind == Kind::kReduceRows;
      if (value.kind == Kind::kConstant) {
        AddConstant(value.bits, step);
      } else {
        step.offset = TakeRegister(pool_of(step), step);
        steps_.push_back(step);
      }
      ScheduleOutputs(program, i, step);
      for (const int argument : arguments) release(argument, i);
      release(i, i);
    }
  }

  void AddConstant(int64_t bits, const Step& step) {
    Constant& constant = constants_.emplace_back(Constant{.result = step.result});
    for (size_t at = 0; at < kAlignment; at += step.element_bytes) {
      std::memcpy(&constant.vector[at], &bits, step.element_bytes);
    }
  }

  size_t TakeRegister(absl::InlinedVector<size_t, 8>& unused, const Step& step) {
    if (unused.empty()) {
      return Reserve(tile_rows_ * (step.varies ? RoundUp(tile_columns_, lanes_) : step.lanes) *
                     step.element_bytes);
    }
    const size_t offset = unused.back();
    unused.pop_back();
    return offset;
  }

  // Adds the stores of `value`, whose own step is the last so far, unless it is a constant.
  void ScheduleOutputs(const LoopProgram& program, int value, const Step& made) {
    const size_t producer = steps_.size() - 1;
    for (size_t i = 0; i < program.outputs().size(); ++i) {
      const LoopProgram::Array& output = program.outputs()[i];
      if (output.step != value) continue;
      const int array = static_cast<int>(inputs_ + i);
      if (made.varies && made.kind == Step::Kind::kCompute && arrays_[array].is_direct) {
        steps_[producer].direct = array;
      }
      steps_.push_back({.kind = Step::Kind::kStore,
                        .routine = output.reduction != nullptr
                                       ? output.reduction->accumulate[program.steps()[value].type]
                                       : transfers_.store[output.dtype],
                        .arguments = {made.result},
                        .result = array});
    }
  }

  // Gives each array that is read or written from end to end to one of the arithmetic steps.
  void AssignPrefetches() {
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!arrays_[i].is_direct || !Layout{loop_.sizes, loop_.strides[i]}.IsRowMajor()) continue;
      const auto step = std::ranges::find_if(steps_, [&](const Step& s) {
        return s.kind == Step::Kind::kCompute && s.varies && s.prefetch < 0 &&
               s.element_bytes == arrays_[i].element_bytes;
      });
      if (step != steps_.end()) step->prefetch = static_cast<int>(i);
    }
  }

  void RunTile(int64_t rows, int64_t columns, TileView* views, std::byte* scratch) const {
    const int64_t padded = (columns + lanes_ - 1) & -lanes_;
    const bool whole_vectors = padded == columns;
    for (const Step& step : steps_) {
      const std::array arguments = {views[step.arguments[0]], views[step.arguments[1]],
                                    views[step.arguments[2]]};
      TileView& result = views[step.result];
      if (step.kind == Step::Kind::kStore) {
        if (arguments[0].data != result.data)
          step.routine({rows, columns, 0, result}, arguments.data());
        continue;
      }
      const int64_t width = step.varies ? padded : step.lanes;
      TileLoop loop{rows,
                    step.whole_row ? columns : 1,
                    width,
                    {scratch + step.offset, width, step.varies ? 1 : 0},
                    scratch};
      if (step.kind == Step::Kind::kLoad) {
        if (whole_vectors && arrays_[step.arguments[0]].is_direct) {
          result = arguments[0];
          continue;
        }
        if (arguments[0].row == 0) {
          loop.rows = 1;
          loop.out.row = 0;
        }
      }
      if (step.prefetch >= 0) {
        loop.upcoming = static_cast<std::byte*>(views[step.prefetch].data) +
                        rows * columns * step.element_bytes;
      }
      if (step.direct >= 0 && whole_vectors) loop.out = views[step.direct];
      result = loop.out;
      step.routine(loop, arguments.data());
    }
  }

  void RunTiles(int64_t begin, int64_t end, void* const* operands, std::byte* scratch) const {
    auto* views = reinterpret_cast<TileView*>(scratch);
    const size_t row_dim = loop_.sizes.size() - 2;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      views[i] = {nullptr, loop_.strides[i][row_dim], loop_.strides[i].back()};
    }
    for (const Constant& constant : constants_) {
      views[constant.result] = {const_cast<std::byte*>(constant.vector.data()), 0, 0};
    }
    for (const Total& total : totals_)
      StartTotal(total, scratch + arrays_[total.array].accumulators);
    int64_t column = begin % column_tiles_ * tile_columns_;
    int64_t row = begin / column_tiles_ % row_tiles_ * tile_rows_;
    int64_t outer = begin / column_tiles_ / row_tiles_;
    for (int64_t index = begin; index < end; ++index) {
      const int64_t rows = std::min(tile_rows_, loop_.sizes[row_dim] - row);
      const int64_t columns = std::min(tile_columns_, loop_.sizes.back() - column);
      for (size_t i = 0; i < arrays_.size(); ++i) {
        const Array& array = arrays_[i];
        std::byte* base = array.accumulators != 0 ? scratch + array.accumulators
                                                  : static_cast<std::byte*>(operands[i]);
        const int64_t offset = OffsetOf(outer, loop_.sizes, loop_.strides[i], row_dim) +
                               row * views[i].row + column * views[i].step;
        views[i].data = base + offset * array.element_bytes;
      }
      RunTile(rows, columns, views, scratch);
      column += columns;
      if (column < loop_.sizes.back()) continue;
      column = 0;
      row += rows;
      if (row < loop_.sizes[row_dim]) continue;
      row = 0;
      ++outer;
    }
  }

  void StartTotal(const Total& total, void* accumulators) const {
    using Limits = std::numeric_limits<int64_t>;
    const double identity = total.reduction->identity;
    const int64_t count = RoundUp(total.count, lanes_);
    if (total.accumulator == DType::kFloat64) {
      std::fill_n(static_cast<double*>(accumulators), count, identity);
    } else if (std::isinf(identity)) {
      std::fill_n(static_cast<int64_t*>(accumulators), count,
                  identity < 0 ? Limits::min() : Limits::max());
    } else {
      std::fill_n(static_cast<int64_t*>(accumulators), count, static_cast<int64_t>(identity));
    }
  }

  // Takes each share's accumulators as one row. The first's become the result where they lie.
  void FinishTotal(const Total& total, const RunContext& context) const {
    const auto row_of = [&](int share) {
      return TileView{context.scratch + share * share_bytes_ + arrays_[total.array].accumulators, 0,
                      1};
    };
    const TileView first = row_of(0);
    const int64_t width = RoundUp(total.count, lanes_);
    for (int share = 1; share < shares_; ++share) {
      const TileView other = row_of(share);
      total.reduction->accumulate[total.accumulator]({1, width, width, first}, &other);
    }
    transfers_.Conversion(total.accumulator, RegisterTypeOf(total.dtype))({1, width, width, first},
                                                                          &first);
    transfers_.store[total.dtype]({1, total.count, 0, {context.operands[total.array], 0, 1}},
                                  &first);
  }

  const Transfers& transfers_;
  int64_t lanes_;
  size_t inputs_;
  LoopNest loop_;
  std::vector<Array> arrays_;
  std::vector<Total> totals_;
  std::vector<Constant> constants_;
  std::vector<Step> steps_;
  int shares_ = 1;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  int64_t row_tiles_ = 0;
  int64_t column_tiles_ = 0;
  int64_t tiles_ = 0;
  // A share's scratch has its views, its accumulators and its registers.
  size_t share_bytes_ = 0;
};

}  // namespace

KernelPtr PrepareLoop(const LoopProgram& program, const Threads& threads) {
  return std::make_unique<LoopKernel>(program, threads);
}

}  // namespace isotrace::kernels
