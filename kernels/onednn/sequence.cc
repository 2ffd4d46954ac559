#include "isotrace/kernels/onednn/sequence.h"

#include "absl/base/no_destructor.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/match.h"
#include "isotrace/ir/error.h"
#include "isotrace/kernels/onednn/threads.h"

namespace isotrace::kernels::onednn {

using dnnl::memory;

namespace {

[[noreturn]] void Rethrow(const dnnl::error& error) {
  FailWith(error.status == dnnl_out_of_memory ? absl::StatusCode::kResourceExhausted
                                              : absl::StatusCode::kInternal,
           "oneDNN ", error.what());
}

}  // namespace

const dnnl::engine& Engine() {
  static const absl::NoDestructor<dnnl::engine> engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

memory::dims Dims(const Extents& sizes) { return {sizes.begin(), sizes.end()}; }

memory::desc Describe(const Layout& layout, DataType type) {
  // oneDNN recognises a format by all its strides, even those of dimensions of size 1.
  Extents strides = layout.strides;
  for (size_t dim = layout.rank(); dim-- > 0;) {
    if (layout.sizes[dim] != 1 || strides[dim] != 0) continue;
    strides[dim] = dim + 1 == layout.rank() ? 1 : strides[dim + 1] * layout.sizes[dim + 1];
  }
  return {Dims(layout.sizes), type, Dims(strides)};
}

memory::desc AnyLayout(const Extents& sizes, DataType type) {
  return {Dims(sizes), type, memory::format_tag::any};
}

dnnl::primitive_attr Attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // The environment could otherwise allow bfloat16 arithmetic.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

bool IsReference(const dnnl::primitive_desc_base& primitive) {
  return absl::StrContains(primitive.impl_info_str(), "ref");
}

Place Sequence::Temporary(const memory::desc& desc) {
  Place place{.desc = desc, .scratch_offset = scratch_bytes_};
  scratch_bytes_ += AlignUp(desc.get_size());
  return place;
}

Place Sequence::Reordered(const Place& place, const memory::desc& desc) {
  if (place.desc == desc) return place;
  Place copy = Temporary(desc);
  Reorder(place, copy);
  return copy;
}

void Sequence::Reorder(const Place& from, const Place& to) {
  Add(dnnl::reorder::primitive_desc(Engine(), from.desc, Engine(), to.desc, Attributes()),
      {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

void Sequence::Add(const dnnl::primitive_desc_base& primitive, Arguments args) {
  if (primitive.scratchpad_desc().get_size() > 0) {
    args.emplace_back(DNNL_ARG_SCRATCHPAD, Temporary(primitive.scratchpad_desc()));
  }
  if (primitive.get_kind() != dnnl::primitive::kind::reorder) {
    name_ = std::string("onednn:") + primitive.impl_info_str();
  }
  calls_.push_back({dnnl::primitive(primitive.get()), std::move(args)});
}

void Sequence::Run(const RunContext& context) const try {
  const ThreadScope threads(context.threads);
  for (const Call& call : calls_) {
    // A memory object may not be used by two threads at once.
    absl::InlinedVector<memory, 8> memories;
    absl::InlinedVector<dnnl_exec_arg_t, 8> args;
    for (const auto& [id, place] : call.args) {
      void* data = context.scratch + place.scratch_offset;
      if (place.operand >= 0) data = context.operands[place.operand];
      if (place.constant) data = place.constant.get_data_handle();
      args.push_back({id, memories.emplace_back(place.desc, Engine(), data).get()});
    }
    threads.Execute(call.primitive, args);
  }
} catch (const dnnl::error& error) {
  Rethrow(error);
}

KernelPtr UnlessRefused(const Threads& threads, absl::FunctionRef<KernelPtr()> prepare) try {
  const ThreadScope scope(threads);
  return prepare();
} catch (const dnnl::error& error) {
  if (error.status == dnnl_out_of_memory) Rethrow(error);
  return nullptr;
}

}  // namespace isotrace::kernels::onednn
