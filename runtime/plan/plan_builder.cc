#include "isotrace/runtime/plan/plan_builder.h"

#include <algorithm>
#include <map>

#include "isotrace/kernels/simd/index/copy.h"
#include "isotrace/runtime/memory/memory_plan.h"

namespace isotrace::runtime {

using kernels::Layout;

namespace {

double DistinctBytes(absl::Span<const Array> arrays) {
  double total = 0;
  for (const auto& [storage, offset, dtype, layout] : arrays) {
    auto bytes = static_cast<double>(ByteSize(dtype));
    for (size_t dim = 0; dim < layout.rank(); ++dim) {
      if (layout.strides[dim] != 0) bytes *= static_cast<double>(layout.sizes[dim]);
    }
    total += bytes;
  }
  return total;
}

}  // namespace

Array PlanBuilder::Add(Storage storage, DType dtype, const Layout& layout) {
  storage.bytes = layout.numel() * ByteSize(dtype);
  storages_.push_back(storage);
  return {storages_.size() - 1, 0, dtype, layout};
}

Array PlanBuilder::AddInput(DType dtype, const Extents& sizes) {
  return Add({.kind = Storage::Kind::kInput, .index = inputs_++}, dtype, Layout::Dense(sizes));
}

Array PlanBuilder::AddConstant(const void* data, DType dtype, const Extents& sizes) {
  return Add({.kind = Storage::Kind::kConstant, .constant = static_cast<const std::byte*>(data)},
             dtype, Layout::Dense(sizes));
}

Array PlanBuilder::AddScalar(DType dtype, int64_t bits) {
  const int64_t* data = plan_.scalars.emplace_back(std::make_unique<int64_t>(bits)).get();
  return Add({.kind = Storage::Kind::kScalar, .constant = reinterpret_cast<const std::byte*>(data)},
             dtype, {});
}

Array PlanBuilder::AddTemporary(DType dtype, const Layout& layout) {
  return Add({}, dtype, layout);
}

absl::Span<const std::byte> PlanBuilder::ConstantBehind(const Array& array) const {
  const Storage& storage = storages_[array.storage];
  if (storage.kind != Storage::Kind::kConstant) return {};
  return {storage.constant, storage.bytes};
}

const void* PlanBuilder::ConstantData(const Array& array) const {
  const absl::Span<const std::byte> whole = ConstantBehind(array);
  return whole.empty() ? nullptr : whole.data() + array.offset * ByteSize(array.dtype);
}

PlanBuilder::Use PlanBuilder::Record(const Array& array) {
  Storage& storage = storages_[array.storage];
  storage.first = std::min(storage.first, uses_.size());
  storage.last = std::max(storage.last, uses_.size());
  return {array.storage, array.offset * ByteSize(array.dtype)};
}

void PlanBuilder::Emit(kernels::KernelPtr kernel, absl::Span<const Array> inputs,
                       absl::Span<const Array> outputs, double flops) {
  StepUses uses{.inputs = inputs.size()};
  for (const Array& input : inputs) uses.operands.push_back(Record(input));
  for (const Array& output : outputs) uses.operands.push_back(Record(output));
  if (unless_finite_) uses.unless_finite = Record(*unless_finite_);
  uses_.push_back(std::move(uses));
  plan_.steps.push_back({.kernel = std::move(kernel),
                         .nodes = nodes_,
                         .dtype = outputs.empty() ? DType::kBool : outputs[0].dtype,
                         .sizes = outputs.empty() ? Extents{0} : outputs[0].sizes(),
                         .flops = flops,
                         .bytes = DistinctBytes(inputs) + DistinctBytes(outputs)});
}

namespace {

Array AsPairs(Array array) {
  for (int64_t& stride : array.layout.strides) stride *= 2;
  array.layout.sizes.push_back(2);
  array.layout.strides.push_back(1);
  return {array.storage, array.offset * 2, RealDType(array.dtype), array.layout};
}

}  // namespace

void PlanBuilder::Copy(const Array& from, const Array& to) {
  if (to.layout.numel() == 0) return;
  if (IsComplex(to.dtype)) return Copy(AsPairs(from), AsPairs(to));
  Emit(kernels::PrepareCopy(to.dtype, {{from.layout, to.layout}}, threads_), {from}, {to});
}

Array PlanBuilder::InLayout(const Array& array, const Layout& layout) {
  if (array.layout.SameAs(layout)) return array.With(layout);
  Array copy = AddTemporary(array.dtype, layout);
  Copy(array, copy);
  return copy;
}

// A result that is the whole of a temporary takes its place, so its kernel writes there directly.
void PlanBuilder::AddResult(const Array& array) {
  Plan::Result result{Type(array.dtype, {array.sizes().begin(), array.sizes().end()})};
  size_t storage = array.storage;
  const bool whole = array.layout.IsRowMajor() &&
                     storages_[storage].bytes == array.layout.numel() * ByteSize(array.dtype);
  if (whole && storages_[storage].kind == Storage::Kind::kInput) {
    result.same_as = storages_[storage].index;
    storages_[storage].last = kNever;
  } else {
    if (!whole || storages_[storage].kind != Storage::Kind::kTemporary) {
      const Array copy = AddTemporary(array.dtype, Layout::Dense(array.sizes()));
      Copy(array, copy);
      storage = copy.storage;
    }
    storages_[storage].kind = Storage::Kind::kResult;
    storages_[storage].index = plan_.results.size();
  }
  plan_.results.push_back(std::move(result));
}

// A storage of that kind that `step` reads for the last time, and that its kernel lets the operand
// `output` overwrite. Null if there is none.
PlanBuilder::Storage* PlanBuilder::TakeOverwritable(size_t step, size_t output,
                                                    Storage::Kind kind) {
  const StepUses& uses = uses_[step];
  const Use& target = uses.operands[output];
  if (storages_[target.storage].first != step || storages_[target.storage].outlives_turn)
    return nullptr;
  for (size_t i = 0; i < uses.inputs; ++i) {
    Storage& source = storages_[uses.operands[i].storage];
    bool fits = source.kind == kind && source.last == step && !source.overwritten &&
                !source.outlives_turn && source.bytes == storages_[target.storage].bytes;
    // The step may read the storage through several views.
    for (size_t j = 0; fits && j < uses.inputs; ++j) {
      fits = uses.operands[j].storage != uses.operands[i].storage ||
             (uses.operands[j].offset == target.offset &&
              plan_.steps[step].kernel->MayOverwrite(j, output - uses.inputs));
    }
    if (!fits) continue;
    source.overwritten = true;
    return &source;
  }
  return nullptr;
}

// A step varies if anything that it touches does, and then so does all that it writes. Several
// steps may write one storage, so this can spread backwards.
void PlanBuilder::FindInvariants(size_t varying_inputs) {
  std::vector<bool> varies;
  for (const Storage& storage : storages_) {
    varies.push_back(storage.kind == Storage::Kind::kResult ||
                     (storage.kind == Storage::Kind::kInput && storage.index < varying_inputs));
  }
  const auto is_varying = [&](const Use& use) -> bool { return varies[use.storage]; };
  for (Plan::Step& step : plan_.steps) step.is_invariant = true;
  for (bool spreads = true; std::exchange(spreads, false);) {
    for (size_t i = 0; i < uses_.size(); ++i) {
      const StepUses& uses = uses_[i];
      if (!plan_.steps[i].is_invariant ||
          (!uses.unless_finite && std::ranges::none_of(uses.operands, is_varying) &&
           std::ranges::none_of(plan_.steps[i].nodes, &Node::has_effect))) {
        continue;
      }
      plan_.steps[i].is_invariant = false;
      for (size_t j = uses.inputs; j < uses.operands.size(); ++j) {
        const size_t written = uses.operands[j].storage;
        spreads |= !varies[written] && storages_[written].first < i;
        varies[written] = true;
      }
    }
  }
  for (size_t i = 0; i < uses_.size(); ++i) {
    if (plan_.steps[i].is_invariant) continue;
    for (const Use& use : uses_[i].operands)
      storages_[use.storage].outlives_turn = !is_varying(use);
    if (const std::optional<Use>& use = uses_[i].unless_finite)
      storages_[use->storage].outlives_turn = !is_varying(*use);
  }
}

// Updating in place moves the least memory, so those pairs come first. A result left over takes
// any input of its size that is finished with before the result is begun.
void PlanBuilder::FindDonors() {
  std::vector<const Storage*> unmatched;
  for (size_t step = 0; step < uses_.size(); ++step) {
    for (size_t i = uses_[step].inputs; i < uses_[step].operands.size(); ++i) {
      const Storage& result = storages_[uses_[step].operands[i].storage];
      if (result.kind != Storage::Kind::kResult || result.first != step) continue;
      if (const Storage* donor = TakeOverwritable(step, i, Storage::Kind::kInput)) {
        plan_.results[result.index].donor = donor->index;
      } else {
        unmatched.push_back(&result);
      }
    }
  }
  // By size, and then by the first step that does not use it.
  std::multimap<std::pair<size_t, size_t>, size_t> spare;
  for (const Storage& input : storages_) {
    if (input.kind != Storage::Kind::kInput || input.overwritten || input.outlives_turn ||
        input.last == kNever)
      continue;
    spare.insert({{input.bytes, input.first == kNever ? 0 : input.last + 1}, input.index});
  }
  for (const Storage* result : unmatched) {
    auto donor = spare.upper_bound({result->bytes, result->first});
    if (donor == spare.begin() || (--donor)->first.first != result->bytes) continue;
    plan_.results[result->index].donor = donor->second;
    spare.erase(donor);
  }
}

void PlanBuilder::PlaceTemporaries(bool reuse_memory) {
  std::vector<Lifetime> blocks;
  std::vector<size_t> scratch_blocks(uses_.size(), kNever);
  for (size_t step = 0; step < uses_.size(); ++step) {
    for (size_t i = 0; i < uses_[step].operands.size(); ++i) {
      Storage& storage = storages_[uses_[step].operands[i].storage];
      if (storage.kind != Storage::Kind::kTemporary || storage.first != step) continue;
      const Storage* source = reuse_memory && i >= uses_[step].inputs
                                  ? TakeOverwritable(step, i, Storage::Kind::kTemporary)
                                  : nullptr;
      storage.index = source != nullptr ? source->index : blocks.size();
      if (source == nullptr) blocks.push_back({storage.bytes, storage.outlives_turn ? 0 : step});
      blocks[storage.index].last = reuse_memory && !storage.outlives_turn ? storage.last : kNever;
    }
    if (const size_t bytes = plan_.steps[step].kernel->scratch_bytes(); bytes > 0) {
      scratch_blocks[step] = blocks.size();
      blocks.push_back({bytes, step, step});
    }
  }
  MemoryPlan memory = PlanMemory(blocks);
  plan_.arena_bytes = memory.bytes;
  plan_.live_bytes = memory.live_bytes;
  offsets_ = std::move(memory.offsets);
  for (size_t step = 0; step < uses_.size(); ++step) {
    if (scratch_blocks[step] == kNever) continue;
    plan_.steps[step].scratch_offset = offsets_[scratch_blocks[step]];
  }
}

Plan PlanBuilder::Finish(absl::Span<const Array> results, bool reuse_memory,
                         std::optional<size_t> varying_inputs) && {
  nodes_ = {};
  for (const Array& result : results) AddResult(result);
  if (varying_inputs) FindInvariants(*varying_inputs);
  if (reuse_memory) FindDonors();
  PlaceTemporaries(reuse_memory);
  const auto address = [&](const Use& use) -> Plan::Address {
    const Storage& storage = storages_[use.storage];
    switch (storage.kind) {
      case Storage::Kind::kTemporary:
        return {.offset = offsets_[storage.index] + use.offset};
      case Storage::Kind::kInput:
        return {.base = 1 + storage.index, .offset = use.offset};
      case Storage::Kind::kResult:
        return {.base = 1 + inputs_ + storage.index, .offset = use.offset};
      default:
        return {.constant = storage.constant + use.offset};
    }
  };
  for (size_t i = 0; i < uses_.size(); ++i) {
    plan_.steps[i].operands.reserve(uses_[i].operands.size());
    for (const Use& use : uses_[i].operands) plan_.steps[i].operands.push_back(address(use));
    if (uses_[i].unless_finite) plan_.steps[i].unless_finite = address(*uses_[i].unless_finite);
  }
  return std::move(plan_);
}

}  // namespace isotrace::runtime
