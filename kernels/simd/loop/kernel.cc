// Runs a loop program tile by tile, with a register for each value that is in use.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <string>

#include "absl/container/inlined_vector.h"
#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/simd/loop/program.h"
#include "isotrace/kernels/simd/loop/tiling.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

using Kind = LoopProgram::Step::Kind;

constexpr int64_t kAccumulatorBytes = 8;

int64_t BytesOf(DType dtype) { return static_cast<int64_t>(ByteSize(dtype)); }

// In integers, since a position's address is only a number.
void Advance(TileView& view, int64_t bytes) {
  view.data = std::bit_cast<void*>(std::bit_cast<int64_t>(view.data) + bytes);
}

// The last step that reads each value.
absl::InlinedVector<int, 16> LastUses(const LoopProgram& program) {
  absl::InlinedVector<int, 16> last_use(program.steps().size());
  for (int i = 0; i < std::ssize(last_use); ++i) {
    const LoopProgram::Step& step = program.steps()[i];
    last_use[i] = i;
    for (int j = 0; j < step.arity; ++j) last_use[step.arguments[j]] = i;
  }
  for (const LoopProgram::Array& output : program.outputs()) {
    if (!output.indexed) continue;
    for (const int step : {output.step, output.index})
      last_use[step] = std::max({last_use[step], output.step, output.index});
  }
  return last_use;
}

class LoopKernel final : public Kernel {
 public:
  LoopKernel(const LoopProgram& program, const Threads& threads)
      : transfers_(program.transfers()),
        lanes_(transfers_.target.lanes),
        inputs_(program.inputs().size()),
        operands_(inputs_ + program.outputs().size()),
        tiling_(program, threads),
        sizes_(tiling_.loop().sizes),
        tile_rows_(tiling_.extents()[tiling_.row_dim()]),
        tile_columns_(tiling_.extents()[tiling_.column_dim()]) {
    // With room for a total's accumulators beside each output.
    const size_t arrays = tiling_.loop().strides.size() + program.outputs().size();
    Reserve((arrays + program.steps().size()) * sizeof(TileView));
    arrays_.reserve(arrays);
    moves_.reserve(arrays * sizes_.size());
    DescribeArrays(program);
    Schedule(program);
    if (!tiling_.is_one_pass()) AssignPrefetches();
  }

  void Run(const RunContext& context) const override {
    const int shares = tiling_.shares();
    // A sum's rounding depends on which thread takes which tiles, so that must not be left to
    // chance.
    if (shares > 1 && !tiling_.splits_totals()) {
      const int64_t block = tiling_.tiles_per_block(), pieces = tiling_.pieces();
      if (pieces == shares) {
        return context.threads.ParallelFor(
            shares, shares, [&](int64_t /*begin*/, int64_t /*end*/, int share) {
              RunTiles(PartOf(tiling_.tiles(), block, share, shares), context, share);
            });
      }
      return context.threads.BalancedFor(shares, pieces, [&](int64_t piece, int share) {
        RunTiles(PartOf(tiling_.tiles(), block, piece, pieces), context, share);
      });
    }
    context.threads.ParallelFor(
        shares, tiling_.tiles(),
        [&](int64_t begin, int64_t end, int share) { RunTiles({begin, end}, context, share); });
    if (!tiling_.splits_totals()) return;
    for (const Total& total : totals_) FinishShares(total, context);
  }

  std::string name() const override { return transfers_.target.KernelName("fused"); }
  size_t scratch_bytes() const override { return tiling_.shares() * share_bytes_; }

  bool MayOverwrite(size_t input, size_t output) const override {
    const Array& source = arrays_[input];
    const Array& target = arrays_[inputs_ + output];
    const Layout layout{sizes_, tiling_.loop().strides[input]};
    return source.is_streamed && target.is_streamed &&
           source.element_bytes == target.element_bytes && source.step <= target.step &&
           layout.IsCompact() && layout.SameAs({sizes_, tiling_.loop().strides[inputs_ + output]});
  }

 private:
  struct Array {
    int64_t element_bytes = 0;
    int64_t row = 0;
    int64_t column = 0;
    bool is_streamed = false;  // A tile touches its own elements, and no others.
    bool is_direct = false;    // Steps can use its whole vectors as a register.
    size_t offset = 0;         // For accumulators, where a share has them in its scratch.
    int step = 0;              // The last step to read an input, or the one that makes an output.
  };

  struct Total {
    size_t output;
    size_t accumulators;
    int64_t elements;  // Of those.
    int64_t count;     // The same, in whole vectors.
    DType dtype;
    DType accumulator;
    const Instruction* reduction;
  };

  // Arguments and results are positions among a tile's views: those of the arrays, and then those
  // of the program's steps.
  struct Step {
    enum class Kind : uint8_t { kLoad, kCompute, kStore };

    Kind kind = Kind::kCompute;
    // Whether the result varies along a row, and from row to row.
    bool wide = false;
    bool tall = false;
    // Whether it reads all the columns, and all the rows.
    bool reads_wide = false;
    bool reads_tall = false;
    TileRoutine routine = nullptr;
    std::array<int, 3> arguments = {};
    int result = 0;
    int64_t element_bytes = 0;
    int64_t lanes = 0;  // Of a vector of the result.
    size_t offset = 0;  // Of its register.
    int direct = -1;    // An output that may stand in for the register.
    int prefetch = -1;  // A dense array whose next tile this step fetches.
    IndexedDim indexed;
  };

  struct Constant {
    alignas(kAlignment) std::array<std::byte, kAlignment> vector;
    int result;
  };

  size_t Reserve(size_t bytes) {
    return std::exchange(share_bytes_, share_bytes_ + AlignUp(bytes));
  }

  // `moves` says whether its view follows the tile.
  Array& AddArray(const Extents& strides, int64_t element_bytes, bool moves = true) {
    int64_t behind = 0;
    for (size_t dim = sizes_.size(); dim-- > 0;) {
      const int64_t step = moves ? strides[dim] * tiling_.extents()[dim] * element_bytes : 0;
      moves_.push_back({step, step - behind});
      behind += step * (tiling_.CountAlong(dim) - 1);
    }
    return arrays_.emplace_back(
        Array{element_bytes, strides[tiling_.row_dim()], strides[tiling_.column_dim()]});
  }

  void DescribeArrays(const LoopProgram& program) {
    const std::vector<Extents>& strides = tiling_.loop().strides;
    for (const auto* operands : {&program.inputs(), &program.outputs()}) {
      for (const LoopProgram::Array& operand : *operands) {
        Array& array = AddArray(strides[arrays_.size()], BytesOf(operand.dtype));
        array.step = operand.step;
        array.is_streamed = !operand.indexed && operand.reduction == nullptr;
        array.is_direct = array.is_streamed && array.column == 1 &&
                          operand.dtype == transfers_.RegisterOf(operand.dtype);
      }
    }
    while (arrays_.size() < strides.size()) AddArray(strides[arrays_.size()], 1);
    for (size_t i = 0; i < program.outputs().size(); ++i) {
      const LoopProgram::Array& output = program.outputs()[i];
      if (output.reduction != nullptr && !output.indexed) AddTotal(program, output, inputs_ + i);
    }
  }

  // Its accumulators have the output's layout, or for a block that of a tile.
  void AddTotal(const LoopProgram& program, const LoopProgram::Array& output, size_t array) {
    Extents strides = tiling_.loop().strides[array];
    int64_t count = 1;
    if (tiling_.splits_totals()) {
      count = Layout{sizes_, strides}.DistinctElements();
    } else {
      for (const size_t dim : {tiling_.column_dim(), tiling_.row_dim()}) {
        if (strides[dim] != 0) strides[dim] = std::exchange(count, count * tiling_.extents()[dim]);
      }
    }
    // A store may read a vector from the last accumulator on.
    AddArray(strides, kAccumulatorBytes, tiling_.splits_totals()).offset =
        Reserve((RoundUp(count, lanes_) + lanes_) * kAccumulatorBytes);
    totals_.push_back({array, arrays_.size() - 1, count, RoundUp(count, lanes_), output.dtype,
                       AccumulatorTypeOf(program.steps()[output.step].type), output.reduction});
  }

  // Turns the program's steps into ours, and gives each value a register that is free at the time.
  void Schedule(const LoopProgram& program) {
    const std::vector<LoopProgram::Step>& values = program.steps();
    absl::InlinedVector<int, 16> last_use = LastUses(program);
    absl::InlinedVector<Step, 16> made;
    // Free registers, by their shape. So a result may go on top of one of its arguments.
    std::array<absl::InlinedVector<size_t, 4>, 8> unused;
    const auto pool_of = [&](const Step& step) -> auto& {
      return unused[(step.wide ? 1 : 0) + (step.tall ? 2 : 0) + (step.element_bytes == 8 ? 4 : 0)];
    };
    const auto release = [&](int value) {
      if (values[value].kind != Kind::kConstant) pool_of(made[value]).push_back(made[value].offset);
      last_use[value] = -1;
    };
    steps_.reserve(values.size() + program.outputs().size());
    for (int i = 0; i < std::ssize(values); ++i) {
      const LoopProgram::Step& value = values[i];
      Step step = StepFor(program, i, made);
      // An input may be read where it stands, and so is in use for as long as its value is.
      if (value.kind == Kind::kLoad) arrays_[value.array].step = last_use[i];
      const bool scatters = std::ranges::any_of(program.outputs(), [&](const auto& output) {
        return output.indexed && std::max(output.step, output.index) == i;
      });
      for (int j = 0; j < value.arity && !scatters; ++j) {
        if (last_use[value.arguments[j]] == i) release(value.arguments[j]);
      }
      if (value.kind == Kind::kConstant) {
        AddConstant(value.bits, step);
      } else {
        step.offset = TakeRegister(pool_of(step), step);
        steps_.push_back(step);
      }
      made.push_back(step);
      ScheduleOutputs(program, i, step);
      for (int j = scatters ? 0 : i; j <= i; ++j) {
        if (last_use[j] == i) release(j);
      }
    }
  }

  int ViewOf(int value) const { return static_cast<int>(arrays_.size()) + value; }

  Step StepFor(const LoopProgram& program, int index, absl::Span<const Step> made) const {
    const LoopProgram::Step& value = program.steps()[index];
    Step step{.kind = value.kind == Kind::kLoad ? Step::Kind::kLoad : Step::Kind::kCompute,
              .routine = value.routine,
              .result = ViewOf(index),
              .element_bytes = BytesOf(value.type)};
    step.lanes = transfers_.LanesOf(step.element_bytes);
    size_t count = 0;
    if (value.array >= 0) {
      const size_t array = value.array + (value.kind == Kind::kPosition ? operands_ : 0);
      step.arguments[count++] = static_cast<int>(array);
      step.wide = arrays_[array].column != 0;
      step.tall = arrays_[array].row != 0;
      if (value.kind == Kind::kGather)
        step.indexed = program.inputs()[array].indexed.value_or(IndexedDim());
    }
    for (const int argument : absl::MakeSpan(value.arguments.data(), value.arity)) {
      step.arguments[count++] = ViewOf(argument);
      step.wide |= made[argument].wide;
      step.tall |= made[argument].tall;
    }
    step.reads_wide = step.wide;
    step.reads_tall = step.tall;
    if (value.kind != Kind::kReduce) return step;
    const bool down = tiling_.reduces_columns();
    step.routine = (down ? value.reduction->down_columns : value.reduction->routines)[value.type];
    (down ? step.reads_tall : step.reads_wide) = true;
    (down ? step.tall : step.wide) = false;
    return step;
  }

  void AddConstant(int64_t bits, const Step& step) {
    Constant& constant = constants_.emplace_back(Constant{.result = step.result});
    for (size_t at = 0; at < kAlignment; at += step.element_bytes) {
      std::memcpy(&constant.vector[at], &bits, step.element_bytes);
    }
  }

  size_t TakeRegister(absl::InlinedVector<size_t, 4>& unused, const Step& step) {
    if (unused.empty()) {
      return Reserve((step.tall ? tile_rows_ : 1) *
                     (step.wide ? RoundUp(tile_columns_, lanes_) : step.lanes) *
                     step.element_bytes);
    }
    const size_t offset = unused.back();
    unused.pop_back();
    return offset;
  }

  // Adds the stores that wait for `value`, whose own step is the last so far, unless it is a
  // constant.
  void ScheduleOutputs(const LoopProgram& program, int value, const Step& made) {
    const size_t producer = steps_.size() - 1;
    for (size_t i = inputs_; i < operands_; ++i) {
      const LoopProgram::Array& output = program.outputs()[i - inputs_];
      if (std::max(output.step, output.index) != value) continue;
      const DType type = program.steps()[output.step].type;
      Step store{.kind = Step::Kind::kStore,
                 .reads_tall = true,
                 .arguments = {ViewOf(output.step), ViewOf(std::max(output.index, 0))},
                 .result = static_cast<int>(i)};
      if (output.indexed) {
        store.indexed = *output.indexed;
        store.routine = output.reduction != nullptr ? output.reduction->scatter[type]
                                                    : transfers_.scatter[output.dtype];
      } else if (output.reduction != nullptr) {
        store.routine = output.reduction->accumulate[type];
        store.result =
            static_cast<int>(std::ranges::find(totals_, i, &Total::output)->accumulators);
      } else {
        store.routine = transfers_.store[output.dtype];
        store.reads_tall = arrays_[i].row != 0;
        if (made.wide && made.tall == store.reads_tall && arrays_[i].is_direct) {
          steps_[producer].direct = store.result;
        }
      }
      steps_.push_back(store);
    }
  }

  // Gives each array that is read or written from end to end to one of the arithmetic steps.
  void AssignPrefetches() {
    if (tiling_.column_dim() != tiling_.row_dim() + 1 ||
        (tile_rows_ > 1 && tile_columns_ < sizes_.back())) {
      return;
    }
    for (size_t i = 0; i < operands_; ++i) {
      if (!arrays_[i].is_direct || !Layout{sizes_, tiling_.loop().strides[i]}.IsRowMajor())
        continue;
      const auto step = std::ranges::find_if(steps_, [&](const Step& s) {
        return s.kind == Step::Kind::kCompute && s.wide && (s.tall || tile_rows_ == 1) &&
               s.prefetch < 0 && s.element_bytes == arrays_[i].element_bytes;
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
      const int64_t height = step.reads_tall ? rows : 1;
      if (step.kind == Step::Kind::kStore) {
        if (arguments[0].data != result.data)
          step.routine({height, columns, 0, result, nullptr, &step.indexed}, arguments.data());
        continue;
      }
      if (step.kind == Step::Kind::kLoad && whole_vectors && arrays_[step.arguments[0]].is_direct) {
        result = arguments[0];
        continue;
      }
      const int64_t width = step.wide ? padded : step.lanes;
      TileLoop loop{height,  step.reads_wide ? columns : 1,
                    width,   {scratch + step.offset, step.tall ? width : 0, step.wide ? 1 : 0},
                    scratch, &step.indexed};
      if (step.prefetch >= 0) {
        loop.upcoming = static_cast<std::byte*>(views[step.prefetch].data) +
                        rows * columns * step.element_bytes;
      }
      if (step.direct >= 0 && whole_vectors) loop.out = views[step.direct];
      result = loop.out;
      step.routine(loop, arguments.data());
    }
  }

  // Points the views at the tile `index`, and gives its first position.
  Extents Locate(int64_t index, const RunContext& context, std::byte* scratch) const {
    auto* views = reinterpret_cast<TileView*>(scratch);
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const Array& array = arrays_[i];
      void* base = i < operands_ ? context.operands[i] : nullptr;
      views[i] = {array.offset != 0 ? scratch + array.offset : base, array.row, array.column};
    }
    for (const Constant& constant : constants_) {
      views[constant.result] = {const_cast<std::byte*>(constant.vector.data()), 0, 0};
    }
    Extents at(sizes_.size());
    for (size_t dim = at.size(); index > 0; index /= tiling_.CountAlong(dim)) {
      const int64_t tile = index % tiling_.CountAlong(--dim);
      at[dim] = tile * tiling_.extents()[dim];
      for (size_t i = 0; i < arrays_.size(); ++i) Advance(views[i], tile * MoveOf(i, dim).step);
    }
    return at;
  }

  void RunTiles(Interval tiles, const RunContext& context, int share) const {
    std::byte* scratch = context.scratch + share * share_bytes_;
    auto* views = reinterpret_cast<TileView*>(scratch);
    Extents at = Locate(tiles.begin, context, scratch);
    const size_t row_dim = tiling_.row_dim(), column_dim = tiling_.column_dim();
    const Extents& extents = tiling_.extents();
    const int64_t block = tiling_.splits_totals() || totals_.empty() ? tiles.end - tiles.begin
                                                                     : tiling_.tiles_per_block();
    for (int64_t index = tiles.begin, left = 0; index < tiles.end; ++index) {
      if (left == 0) {
        for (const Total& total : totals_) Start(total, scratch);
        left = block;
      }
      const int64_t rows = std::min(tile_rows_, sizes_[row_dim] - at[row_dim]);
      const int64_t columns = std::min(tile_columns_, sizes_[column_dim] - at[column_dim]);
      RunTile(rows, columns, views, scratch);
      if (--left == 0 && !tiling_.splits_totals()) {
        for (const Total& total : totals_) FinishBlock(total, rows, columns, views);
      }
      size_t dim = at.size() - 1;
      for (; (at[dim] += extents[dim]) >= sizes_[dim] && dim > 0; --dim) at[dim] = 0;
      for (size_t i = 0; i < arrays_.size(); ++i) Advance(views[i], MoveOf(i, dim).carry);
    }
  }

  void Start(const Total& total, std::byte* scratch) const {
    using Limits = std::numeric_limits<int64_t>;
    void* accumulators = scratch + arrays_[total.accumulators].offset;
    const double identity = total.reduction->identity;
    if (total.accumulator == DType::kFloat64) {
      std::fill_n(static_cast<double*>(accumulators), total.count, identity);
    } else if (std::isinf(identity)) {
      std::fill_n(static_cast<int64_t*>(accumulators), total.count,
                  identity < 0 ? Limits::min() : Limits::max());
    } else {
      std::fill_n(static_cast<int64_t*>(accumulators), total.count, static_cast<int64_t>(identity));
    }
  }

  // The accumulators become a register where they lie, with rows `row` apart.
  void Store(const Total& total, void* accumulators, int64_t row, const TileLoop& loop) const {
    const TileView all = {accumulators, row, 1};
    transfers_.Conversion(total.accumulator, RegisterTypeOf(total.dtype))(
        {1, total.count, total.count, all}, &all);
    transfers_.store[total.dtype](loop, &all);
  }

  void FinishBlock(const Total& total, int64_t rows, int64_t columns, const TileView* views) const {
    const TileView& out = views[total.output];
    const TileView& accumulators = views[total.accumulators];
    if (out.row == 0) rows = 1;
    Store(total, accumulators.data, accumulators.row,
          out.step != 0 ? TileLoop{rows, columns, 0, out}
                        : TileLoop{1, rows, 0, {out.data, 0, out.row}});
  }

  // Takes each share's accumulators as one row.
  void FinishShares(const Total& total, const RunContext& context) const {
    std::byte* first = context.scratch + arrays_[total.accumulators].offset;
    for (int share = 1; share < tiling_.shares(); ++share) {
      const TileView other = {first + share * share_bytes_, 0, 1};
      total.reduction->accumulate[total.accumulator]({1, total.count, total.count, {first, 0, 1}},
                                                     &other);
    }
    Store(total, first, 0, {1, total.elements, 0, {context.operands[total.output], 0, 1}});
  }

  // In bytes, to the next tile along a dimension.
  struct Move {
    int64_t step;
    int64_t carry;  // From the last tile of the dimensions after it.
  };
  const Move& MoveOf(size_t array, size_t dim) const {
    return moves_[(array + 1) * sizes_.size() - 1 - dim];
  }

  const Transfers& transfers_;
  int64_t lanes_;
  size_t inputs_;
  size_t operands_;
  Tiling tiling_;
  const Extents& sizes_;
  int64_t tile_rows_;
  int64_t tile_columns_;
  // The operands, then the positions, and then each total's accumulators.
  std::vector<Array> arrays_;
  std::vector<Move> moves_;
  std::vector<Total> totals_;
  std::vector<Constant> constants_;
  std::vector<Step> steps_;
  // A share's scratch has its views, its accumulators and its registers.
  size_t share_bytes_ = 0;
};

}  // namespace

KernelPtr PrepareLoop(const LoopProgram& program, const Threads& threads) {
  return std::make_unique<LoopKernel>(program, threads);
}

}  // namespace isotrace::kernels
