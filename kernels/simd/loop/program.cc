#include "isotrace/kernels/simd/loop/program.h"

#include <algorithm>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/reference/elements.h"

namespace isotrace::kernels {
namespace {

using Kind = LoopProgram::Step::Kind;
using Value = LoopProgram::Value;

constexpr double kConversionCycles = 0.15;

const Instruction& Covering(std::string_view name, DType type) {
  const Instruction* instruction = FindInstruction(name);
  if (instruction == nullptr || instruction->routines[type] == nullptr) {
    FailWith(absl::StatusCode::kInternal, "there is no instruction ", name, " for ", type);
  }
  return *instruction;
}

int64_t ConvertBits(int64_t bits, DType from, DType to) {
  int64_t converted = 0;
  reference::CopyElement({from, {}, &bits}, 0, {to, {}, &converted}, 0);
  return converted;
}

}  // namespace

// A step that is there already serves again.
int LoopProgram::Emit(const Step& step) {
  const auto position = std::ranges::find(steps_, step) - steps_.begin();
  if (position == std::ssize(steps_)) steps_.push_back(step);
  return static_cast<int>(position);
}

int LoopProgram::Map(TileRoutine routine, DType type, int argument) {
  return Emit({Kind::kMap, type, routine, 1, {argument}, 0, kConversionCycles});
}

int LoopProgram::Rounded(Value x) {
  return x.exact ? x.step
                 : Map(transfers_.round[x.dtype], RegisterTypeOf(x.dtype),
                       InRegister(x.step, RegisterTypeOf(x.dtype)));
}

int LoopProgram::InRegister(int step, DType type) {
  const Step source = steps_[step];
  if (source.type == type) return step;
  if (source.kind != Kind::kConstant)
    return Map(transfers_.Conversion(source.type, type), type, step);
  return Emit(
      {.kind = Kind::kConstant, .type = type, .bits = ConvertBits(source.bits, source.type, type)});
}

Value LoopProgram::Load(DType dtype, Extents strides) {
  inputs_.push_back({dtype, std::move(strides)});
  return {Emit({.kind = Kind::kLoad,
                .type = RegisterTypeOf(dtype),
                .routine = transfers_.load[dtype],
                .bits = std::ssize(inputs_) - 1}),
          dtype};
}

Value LoopProgram::Constant(const Scalar& number, DType dtype) {
  int64_t bits = 0;
  const Buffer element{dtype, {}, &bits};
  if (IsFloating(number.dtype())) {
    reference::Store(number.ToDouble(), element, 0);
  } else {
    reference::Store(number.integer().value(), element, 0);
  }
  const DType type = RegisterTypeOf(dtype);
  return {Emit({.kind = Kind::kConstant, .type = type, .bits = ConvertBits(bits, dtype, type)}),
          dtype};
}

Value LoopProgram::Convert(Value x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (dtype == DType::kBool) return Apply("ne", {x, Constant(0, x.dtype)}, x.dtype, dtype);
  const DType type = RegisterTypeOf(dtype);
  return {InRegister(Rounded(x), type), dtype, type == dtype || x.dtype == DType::kBool};
}

Value LoopProgram::Apply(std::string_view name, absl::Span<const Value> arguments, DType compute,
                         DType result) {
  // A bool stays in the register of the comparison that made it.
  const DType type =
      compute == DType::kBool ? steps_[arguments[0].step].type : RegisterTypeOf(compute);
  const Instruction& instruction = Covering(name, type);
  Step step{.type = type, .routine = instruction.routines[type], .cycles = instruction.cycles};
  for (const Value& x : arguments) step.arguments.at(step.arity++) = InRegister(Rounded(x), type);
  return {Emit(step), result, instruction.exact || result == RegisterTypeOf(result)};
}

Value LoopProgram::ReduceRows(std::string_view name, Value x) {
  const int argument = Rounded(x);
  const DType type = steps_[argument].type;
  const Instruction& instruction = Covering(name, type);
  const Step step{Kind::kReduceRows, type, instruction.routines[type], 1,
                  {argument},        0,    instruction.cycles};
  return {Emit(step), x.dtype, instruction.exact || x.dtype == type};
}

// A store rounds by itself.
void LoopProgram::Store(Value x, Extents strides) {
  outputs_.push_back({x.dtype, std::move(strides), InRegister(x.step, RegisterTypeOf(x.dtype))});
}

void LoopProgram::StoreTotal(std::string_view name, Value x, Extents strides) {
  const int step = Rounded(x);
  outputs_.push_back({x.dtype, std::move(strides), step, &Covering(name, steps_[step].type)});
}

}  // namespace isotrace::kernels
