// A typed program of pointwise steps and reductions, which runs in one pass over memory.
#ifndef ISOTRACE_KERNELS_SIMD_LOOP_PROGRAM_H_
#define ISOTRACE_KERNELS_SIMD_LOOP_PROGRAM_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "isotrace/ir/type.h"
#include "isotrace/kernels/core/buffer.h"
#include "isotrace/kernels/core/kernel.h"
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
    enum class Kind : uint8_t { kLoad, kConstant, kMap, kReduceRows };

    bool operator==(const Step&) const = default;

    Kind kind = Kind::kMap;
    DType type = DType::kFloat32;  // Of its register.
    TileRoutine routine = nullptr;
    int arity = 0;
    std::array<int, 3> arguments = {};  // Earlier steps.
    int64_t bits = 0;                   // Of a constant, or the number of a load's input.
    double cycles = 0;
  };

  // An input, or with a `step` an output.
  struct Array {
    DType dtype = DType::kFloat32;
    Extents strides;
    int step = -1;
    const Instruction* reduction = nullptr;  // Of an output that is a total.
  };

  // No size is 0.
  explicit LoopProgram(Extents sizes) : sizes_(std::move(sizes)) {}

  // Reads the next input.
  Value Load(DType dtype, Extents strides);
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
  // Over the last dimension. The result is broadcast back along it.
  Value ReduceRows(std::string_view instruction, Value x);

  // Writes the next output. `x` must not vary along a dimension whose stride is 0.
  void Store(Value x, Extents strides);
  // The same, but it reduces over those dimensions. The others must leave no gaps.
  void StoreTotal(std::string_view instruction, Value x, Extents strides);

  const Extents& sizes() const { return sizes_; }
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Array>& inputs() const { return inputs_; }
  const std::vector<Array>& outputs() const { return outputs_; }
  const Transfers& transfers() const { return transfers_; }

 private:
  int Emit(const Step& step);
  int Map(TileRoutine routine, DType type, int argument);
  int Rounded(Value x);
  int InRegister(int step, DType type);

  const Transfers& transfers_ = ChooseTransfers();
  Extents sizes_;
  std::vector<Step> steps_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
};

// The operands are the inputs and then the outputs.
KernelPtr PrepareLoop(const LoopProgram& program, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_PROGRAM_H_
