#include "isotrace/kernels/simd/loop/fused.h"

#include <algorithm>
#include <memory>
#include <string>

#include "absl/container/inlined_vector.h"
#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/simd/loop/tile.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

// Floats in a register. A few registers and the streams through them fit a 32 KiB cache, and
// choosing the next step costs little beside running it.
constexpr int64_t kTileElements = 1024;

// Rough cycles for one element, to choose the number of threads.
double CostOf(Opcode opcode) {
  if (opcode == Opcode::kPow) return 20;
  const bool slow = opcode == Opcode::kDiv || (opcode >= Opcode::kSqrt && opcode <= Opcode::kErf);
  return slow ? 1 : 0.15;
}

// The loop over all arrays, with rows and columns as its last two dimensions.
LoopNest MakeLoop(const FusedProgram& program, bool reduces_rows) {
  LoopNest loop{program.sizes, {}};
  loop.strides.reserve(program.inputs.size() + program.outputs.size());
  for (const FusedInput& input : program.inputs) loop.strides.push_back(input.strides);
  for (const FusedOutput& output : program.outputs) loop.strides.push_back(output.strides);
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

class FusedKernel final : public Kernel {
 public:
  explicit FusedKernel(const FusedProgram& program)
      : routines_(ChooseTileRoutines()),
        inputs_(program.inputs.size()),
        values_(program.instructions.size()) {
    const bool reduces_rows = std::ranges::any_of(
        program.instructions, [](const Instruction& i) { return IsRowReduction(i.opcode); });
    loop_ = MakeLoop(program, reduces_rows);
    double cost = 0.25 * static_cast<double>(loop_.strides.size());
    for (const Instruction& instruction : program.instructions) cost += CostOf(instruction.opcode);
    threads_ = ThreadsFor(cost * static_cast<double>(Product(loop_.sizes)));
    ChooseTiles(reduces_rows);
    DescribeArrays(program);
    Schedule(program);
    AssignPrefetches();
  }

  void Run(void* const* operands, std::byte* scratch) const override {
    // A sum's rounding depends on which thread takes which tiles, so that must not be left to
    // chance.
    if (threads_ > 1 && std::ranges::none_of(arrays_, &Array::sums)) {
      const int64_t pieces = std::min(tiles_, threads_ * kPiecesPerThread);
      return BalancedFor(threads_, pieces, [&](int64_t piece, int share) {
        const Interval tiles = PartOf(tiles_, 1, piece, pieces);
        RunTiles(tiles.begin, tiles.end, operands, scratch + share * share_bytes_);
      });
    }
    ParallelFor(threads_, tiles_, [&](int64_t begin, int64_t end, int share) {
      RunTiles(begin, end, operands, scratch + share * share_bytes_);
    });
    for (size_t i = inputs_; i < arrays_.size(); ++i) {
      if (arrays_[i].sums > 0) FinishSum(arrays_[i], scratch, static_cast<float*>(operands[i]));
    }
  }

  std::string name() const override { return routines_.target.KernelName("fused"); }
  size_t scratch_bytes() const override { return threads_ * share_bytes_; }

  bool MayOverwrite(size_t input, size_t output) const override {
    const Array& source = arrays_[input];
    const Array& target = arrays_[inputs_ + output];
    const Layout layout{loop_.sizes, loop_.strides[input]};
    return target.sums == 0 && source.element_bytes == target.element_bytes &&
           source.step <= target.step && layout.IsCompact() &&
           layout.SameAs({loop_.sizes, loop_.strides[inputs_ + output]});
  }

 private:
  struct Array {
    int64_t element_bytes = 0;
    int64_t sums = 0;        // The number of elements, if the output is a sum.
    size_t sums_offset = 0;  // Of a share's partial sums in its scratch.
    int step = 0;            // The last instruction to read an input, or the one making an output.
  };

  void ChooseTiles(bool whole_rows) {
    const int64_t columns = loop_.sizes.back();
    const int64_t rows = loop_.sizes[loop_.sizes.size() - 2];
    const int64_t lanes = routines_.target.lanes;
    tile_columns_ = whole_rows ? columns : std::min(columns, kTileElements);
    const int64_t width = CeilDiv(tile_columns_, lanes) * lanes;
    tile_rows_ = std::clamp<int64_t>(kTileElements / width, 1, rows);
    column_tiles_ = CeilDiv(columns, tile_columns_);
    row_tiles_ = CeilDiv(rows, tile_rows_);
    tiles_ = Product(loop_.sizes) / (rows * columns) * row_tiles_ * column_tiles_;
    threads_ = static_cast<int>(std::min<int64_t>(threads_, tiles_));
    register_floats_ = {tile_rows_ * lanes, tile_rows_ * width};
  }

  size_t Reserve(size_t bytes) {
    const size_t offset = share_bytes_;
    share_bytes_ += AlignUp(bytes);
    return offset;
  }

  void DescribeArrays(const FusedProgram& program) {
    Reserve(loop_.strides.size() * sizeof(TileArray));
    values_offset_ = Reserve(values_ * sizeof(TileValue));
    arrays_.reserve(loop_.strides.size());
    for (const FusedInput& input : program.inputs) {
      arrays_.push_back({static_cast<int64_t>(ByteSize(input.dtype))});
    }
    for (const FusedOutput& output : program.outputs) {
      Array array{.element_bytes = static_cast<int64_t>(ByteSize(output.dtype)),
                  .step = output.value};
      if (output.sum) {
        array.element_bytes = sizeof(double);
        array.sums = 1;
        for (size_t dim = 0; dim < program.sizes.size(); ++dim) {
          if (output.strides[dim] != 0) array.sums *= program.sizes[dim];
        }
        array.sums_offset = Reserve(array.sums * sizeof(double));
      }
      arrays_.push_back(array);
    }
  }

  // The last instruction that reads each value. An input is read where it stands, so it is in use
  // for as long as its value is.
  absl::InlinedVector<int, 16> FindLastUses(const FusedProgram& program) {
    absl::InlinedVector<int, 16> last_use(values_);
    for (int i = 0; i < static_cast<int>(values_); ++i) {
      const Instruction& instruction = program.instructions[i];
      last_use[i] = i;
      for (int j = 0; j < Arity(instruction.opcode); ++j) last_use[instruction.args[j]] = i;
    }
    for (size_t i = 0; i < values_; ++i) {
      const Instruction& instruction = program.instructions[i];
      if (instruction.opcode != Opcode::kInput) continue;
      int& step = arrays_[instruction.args[0]].step;
      step = std::max(step, last_use[i]);
    }
    return last_use;
  }

  // Turns instructions into steps, and gives each value a register that is free at the time.
  void Schedule(const FusedProgram& program) {
    absl::InlinedVector<int, 16> last_use = FindLastUses(program);
    absl::InlinedVector<size_t, 16> step_of(values_);
    std::array<absl::InlinedVector<int64_t, 8>, 2> unused;  // Narrow and wide registers.
    const auto release = [&](int value, int now) {
      if (last_use[value] != now) return;
      last_use[value] = -1;
      const TileStep& step = steps_[step_of[value]];
      unused[step.wide ? 1 : 0].push_back(step.offset);
    };
    steps_.reserve(values_ + program.outputs.size());
    for (int i = 0; i < static_cast<int>(values_); ++i) {
      const auto& [opcode, args, constant] = program.instructions[i];
      TileStep step{.instruction = program.instructions[i], .value = i};
      step.wide = opcode == Opcode::kInput && loop_.strides[args[0]].back() != 0;
      for (int j = 0; j < Arity(opcode); ++j) {
        step.wide |= steps_[step_of[args[j]]].wide && !IsRowReduction(opcode);
      }
      // A computed argument has the result's layout, so the result can go on top of it. A loaded
      // one may hold a single row for the whole tile, so it is released only afterwards.
      for (int j = 0; j < Arity(opcode); ++j) {
        if (Arity(program.instructions[args[j]].opcode) > 0) release(args[j], i);
      }
      step.offset = TakeRegister(unused[step.wide ? 1 : 0], step.wide);
      step_of[i] = steps_.size();
      steps_.push_back(step);
      ScheduleOutputs(program, i);
      for (int j = 0; j < Arity(opcode); ++j) release(args[j], i);
      release(i, i);
    }
  }

  int64_t TakeRegister(absl::InlinedVector<int64_t, 8>& unused, bool wide) {
    if (unused.empty()) {
      const size_t offset = Reserve(register_floats_[wide ? 1 : 0] * sizeof(float));
      return static_cast<int64_t>(offset / sizeof(float));
    }
    const int64_t offset = unused.back();
    unused.pop_back();
    return offset;
  }

  // Adds the stores of `value`, whose own step is the last so far.
  void ScheduleOutputs(const FusedProgram& program, int value) {
    const size_t producer = steps_.size() - 1;
    for (size_t i = 0; i < program.outputs.size(); ++i) {
      const FusedOutput& output = program.outputs[i];
      if (output.value != value) continue;
      const int array = static_cast<int>(inputs_ + i);
      TileStep& step = steps_[producer];
      if (!output.sum && step.wide && Arity(step.instruction.opcode) > 0) step.array = array;
      steps_.push_back({.kind = output.sum ? TileStep::Kind::kAccumulate : TileStep::Kind::kStore,
                        .instruction = {.args = {value}},
                        .array = array});
    }
  }

  // Gives each array that is read or written from end to end to one of the arithmetic steps.
  void AssignPrefetches() {
    auto step = steps_.begin();
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (arrays_[i].element_bytes != sizeof(float) ||
          !Layout{loop_.sizes, loop_.strides[i]}.IsRowMajor()) {
        continue;
      }
      step = std::find_if(step, steps_.end(), [](const TileStep& s) {
        return s.wide && Arity(s.instruction.opcode) > 0;
      });
      if (step == steps_.end()) return;
      (step++)->prefetch = static_cast<int>(i);
    }
  }

  void RunTiles(int64_t begin, int64_t end, void* const* operands, std::byte* scratch) const {
    auto* arrays = reinterpret_cast<TileArray*>(scratch);
    const size_t row_dim = loop_.sizes.size() - 2;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const Array& array = arrays_[i];
      arrays[i] = {nullptr, loop_.strides[i][row_dim], loop_.strides[i].back(),
                   array.element_bytes == 1};
      std::fill_n(reinterpret_cast<double*>(scratch + array.sums_offset), array.sums, 0.0);
    }
    Tile tile{0, 0, arrays, reinterpret_cast<TileValue*>(scratch + values_offset_),
              reinterpret_cast<float*>(scratch)};
    int64_t column = begin % column_tiles_ * tile_columns_;
    int64_t row = begin / column_tiles_ % row_tiles_ * tile_rows_;
    int64_t outer = begin / column_tiles_ / row_tiles_;
    for (int64_t index = begin; index < end; ++index) {
      tile.rows = std::min(tile_rows_, loop_.sizes[row_dim] - row);
      tile.columns = std::min(tile_columns_, loop_.sizes.back() - column);
      for (size_t i = 0; i < arrays_.size(); ++i) {
        const Array& array = arrays_[i];
        std::byte* base =
            array.sums > 0 ? scratch + array.sums_offset : static_cast<std::byte*>(operands[i]);
        const int64_t offset = OffsetOf(outer, loop_.sizes, loop_.strides[i], row_dim) +
                               row * arrays[i].row + column * arrays[i].column;
        arrays[i].data = base + offset * array.element_bytes;
      }
      routines_.run(steps_, tile);
      column += tile.columns;
      if (column < loop_.sizes.back()) continue;
      column = 0;
      row += tile.rows;
      if (row < loop_.sizes[row_dim]) continue;
      row = 0;
      ++outer;
    }
  }

  void FinishSum(const Array& array, const std::byte* scratch, float* out) const {
    for (int64_t i = 0; i < array.sums; ++i) {
      double sum = 0;
      for (int share = 0; share < threads_; ++share) {
        sum +=
            reinterpret_cast<const double*>(scratch + share * share_bytes_ + array.sums_offset)[i];
      }
      out[i] = static_cast<float>(sum);
    }
  }

  TileRoutines routines_;
  size_t inputs_;
  size_t values_;
  LoopNest loop_;
  std::vector<Array> arrays_;
  std::vector<TileStep> steps_;
  int threads_ = 1;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  int64_t row_tiles_ = 0;
  int64_t column_tiles_ = 0;
  int64_t tiles_ = 0;
  std::array<int64_t, 2> register_floats_ = {};  // Narrow and wide.
  // A share's scratch has its TileArrays, its TileValues, its partial sums and its registers.
  size_t values_offset_ = 0;
  size_t share_bytes_ = 0;
};

}  // namespace

KernelPtr PrepareFused(const FusedProgram& program) {
  return std::make_unique<FusedKernel>(program);
}

}  // namespace isotrace::kernels
