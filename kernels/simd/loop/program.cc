#include "isotrace/kernels/simd/loop/program.h"

#include <algorithm>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/kernels/reference/elements.h"

namespace isotrace::kernels {
namespace {

using Kind = LoopProgram::Step::Kind;
using Value = LoopProgram::Value;

constexpr double kConversionCycles = 0.15, kGatherCycles = 0.6;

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
                 : Map(transfers_.round[x.dtype], transfers_.RegisterOf(x.dtype),
                       InRegister(x.step, transfers_.RegisterOf(x.dtype)));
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
  if (transfers_.in_bytes && dtype == DType::kBool)
    return {Load(DType::kUInt8, std::move(strides)).step, dtype, false};
  inputs_.push_back({dtype, std::move(strides)});
  return {Emit({.kind = Kind::kLoad,
                .type = transfers_.RegisterOf(dtype),
                .routine = transfers_.load[dtype],
                .array = static_cast<int>(inputs_.size() - 1)}),
          dtype};
}

Value LoopProgram::LoadAs(DType wanted, DType dtype, Extents strides) {
  const Value x = Load(dtype, std::move(strides));
  if (wanted != DType::kFloat32 || transfers_.load_real[dtype] == nullptr)
    return Convert(x, wanted);
  steps_[x.step].type = wanted;
  steps_[x.step].routine = transfers_.load_real[dtype];
  return {x.step, wanted};
}

Value LoopProgram::Gather(DType dtype, Extents strides, const IndexedDim& along, Value index) {
  inputs_.push_back({.dtype = dtype, .strides = std::move(strides), .indexed = along});
  return {Emit({.kind = Kind::kGather,
                .type = transfers_.RegisterOf(dtype),
                .routine = transfers_.gather[dtype],
                .arity = 1,
                .arguments = {Convert(index, DType::kInt64).step},
                .cycles = kGatherCycles,
                .array = static_cast<int>(inputs_.size() - 1)}),
          dtype};
}

Value LoopProgram::Position(Extents strides) {
  positions_.push_back({DType::kInt64, std::move(strides)});
  return {Emit({.kind = Kind::kPosition,
                .type = DType::kInt64,
                .routine = transfers_.position,
                .cycles = kConversionCycles,
                .array = static_cast<int>(positions_.size() - 1)}),
          DType::kInt64};
}

Value LoopProgram::Constant(const Scalar& number, DType dtype) {
  int64_t bits = 0;
  const Buffer element{dtype, {}, &bits};
  if (IsFloating(number.dtype())) {
    reference::Store(number.ToDouble(), element, 0);
  } else {
    reference::Store(number.integer().value(), element, 0);
  }
  const DType type = transfers_.RegisterOf(dtype);
  return {Emit({.kind = Kind::kConstant, .type = type, .bits = ConvertBits(bits, dtype, type)}),
          dtype};
}

Value LoopProgram::Convert(Value x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (dtype == DType::kBool) return Apply("ne", {x, Constant(0, x.dtype)}, x.dtype, dtype);
  const DType type = transfers_.RegisterOf(dtype);
  return {InRegister(Rounded(x), type), dtype, type == dtype || x.dtype == DType::kBool};
}

Value LoopProgram::Apply(std::string_view name, absl::Span<const Value> arguments, DType compute,
                         DType result) {
  // A bool stays in the register of the comparison that made it.
  const DType type =
      compute == DType::kBool ? steps_[arguments[0].step].type : transfers_.RegisterOf(compute);
  const Instruction& instruction = Covering(name, type);
  Step step{.type = type, .routine = instruction.routines[type], .cycles = instruction.cycles};
  const bool takes_any_truth = transfers_.in_bytes && name.starts_with("logical_");
  for (const Value& x : arguments)
    step.arguments.at(step.arity++) = InRegister(takes_any_truth ? x.step : Rounded(x), type);
  return {Emit(step), result, instruction.exact || result == transfers_.RegisterOf(result)};
}

Value LoopProgram::Reduce(std::string_view name, Value x, size_t dim) {
  if (sizes_[dim] == 1) return x;
  reduced_dim_ = dim;
  const int argument = Rounded(x);
  const DType type = steps_[argument].type;
  const Instruction& instruction = Covering(name, type);
  const Step step{.kind = Kind::kReduce,
                  .type = type,
                  .arity = 1,
                  .arguments = {argument},
                  .cycles = instruction.cycles,
                  .reduction = &instruction};
  return {Emit(step), x.dtype, instruction.exact || x.dtype == type};
}

// A store rounds by itself.
void LoopProgram::Store(Value x, Extents strides) {
  if (transfers_.in_bytes && x.exact) x.dtype = DType::kUInt8;
  outputs_.push_back(
      {x.dtype, std::move(strides), InRegister(x.step, transfers_.RegisterOf(x.dtype))});
}

void LoopProgram::StoreTotal(std::string_view name, Value x, Extents strides) {
  const int step = Rounded(x);
  outputs_.push_back({x.dtype, std::move(strides), step, &Covering(name, steps_[step].type)});
}

void LoopProgram::Scatter(std::string_view name, Value x, Extents strides, const IndexedDim& along,
                          Value index) {
  Store(x, std::move(strides));
  outputs_.back().reduction = name.empty() ? nullptr : &Covering(name, x.dtype);
  outputs_.back().indexed = along;
  outputs_.back().index = Convert(index, DType::kInt64).step;
}

void IndexedDim::Refuse(int64_t index, int64_t dim, int64_t size) {
  Fail("index ", index, " is out of range for dimension ", dim, " of size ", size);
}

}  // namespace isotrace::kernels
