// A typed program of loads, pointwise steps, reductions and stores, which runs in one pass.
#ifndef ISOTRACE_KERNELS_SIMD_LOOP_PROGRAM_H_
#define ISOTRACE_KERNELS_SIMD_LOOP_PROGRAM_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "isotrace/ir/type.h"
#include "isotrace/kernels/core/buffer.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/simd/loop/tile.h"

namespace isotrace::kernels {

// Values have any dtype. The program keeps each in a register type, and adds the conversions and
// roundings that this takes. Strides have an entry for each dimension of the loop.
class LoopProgram {
 public:
  struct Value {
    int step = 0;
    DType dtype = DType::kFloat32;
    // If not, the register still has more bits than the dtype, and is rounded when it is used.
    bool exact = true;
  };

  struct Step {
    enum class Kind : uint8_t { kLoad, kGather, kPosition, kConstant, kMap, kReduce };

    bool operator==(const Step&) const = default;

    Kind kind = Kind::kMap;
    DType type = DType::kFloat32;  // Of its register.
    TileRoutine routine = nullptr;
    int arity = 0;
    std::array<int, 3> arguments = {};  // Earlier steps.
    int64_t bits = 0;                   // Of a constant.
    double cycles = 0;
    int array = -1;  // The input or the position that it reads.
    const Instruction* reduction = nullptr;
  };

  // An input, or with a `step` an output.
  struct Array {
    DType dtype = DType::kFloat32;
    Extents strides;
    int step = -1;
    const Instruction* reduction = nullptr;  // Of an output that combines.
    std::optional<IndexedDim> indexed;
    int index = -1;  // The step that gives an output's indices.
  };

  // No size is 0. The loop visits the elements of the compact `layout` in the order of memory.
  // `in_bytes` promises pointwise work on u8 and bool alone, which then needs no wider registers.
  explicit LoopProgram(const Layout& layout, bool in_bytes = false)
      : transfers_(ChooseTransfers(in_bytes)), sizes_(layout.sizes), order_(layout.Order()) {}

  // Each reads the next input. Here strides may be negative.
  Value Load(DType dtype, Extents strides);
  // Load and Convert, in one step where that can be.
  Value LoadAs(DType wanted, DType dtype, Extents strides);
  Value Gather(DType dtype, Extents strides, const IndexedDim& along, Value index);
  // The offset that each element has under these strides, as i64.
  Value Position(Extents strides);
  // These two convert as ATen's `to` does.
  Value Constant(const Scalar& number, DType dtype);
  Value Convert(Value x, DType dtype);
  // Computes in `compute`, which the instruction must cover, for a result of `result`. The
  // arguments keep their values, so the caller converts those that must be rounded first.
  Value Apply(std::string_view instruction, absl::Span<const Value> arguments, DType compute,
              DType result);
  Value Apply(std::string_view instruction, absl::Span<const Value> arguments) {
    return Apply(instruction, arguments, arguments.back().dtype, arguments.back().dtype);
  }
  // The result is broadcast back along `dim`, which a tile must hold whole. A program has only one
  // such dimension, and then no total or scatter.
  Value Reduce(std::string_view instruction, Value x, size_t dim);

  // Writes the next output. `x` must not vary along a dimension whose stride is 0.
  void Store(Value x, Extents strides);
  // The same, but it reduces over those dimensions. The others must leave no gaps.
  void StoreTotal(std::string_view instruction, Value x, Extents strides);
  // Updates the next output, in the loop's order. With no instruction it overwrites, and with one
  // the dtype must be a register's. A program that scatters has no other output.
  void Scatter(std::string_view instruction, Value x, Extents strides, const IndexedDim& along,
               Value index);

  const Extents& sizes() const { return sizes_; }
  const Extents& order() const { return order_; }
  std::optional<size_t> reduced_dim() const { return reduced_dim_; }
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Array>& inputs() const { return inputs_; }
  const std::vector<Array>& outputs() const { return outputs_; }
  const std::vector<Array>& positions() const { return positions_; }
  const Transfers& transfers() const { return transfers_; }

 private:
  int Emit(const Step& step);
  int Map(TileRoutine routine, DType type, int argument);
  int Rounded(Value x);
  int InRegister(int step, DType type);

  const Transfers& transfers_;
  Extents sizes_;
  Extents order_;
  std::optional<size_t> reduced_dim_;
  std::vector<Step> steps_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  std::vector<Array> positions_;
};

// The operands are the inputs and then the outputs.
KernelPtr PrepareLoop(const LoopProgram& program, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_PROGRAM_H_
