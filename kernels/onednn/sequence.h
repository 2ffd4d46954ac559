// Presents oneDNN primitives, with the reorders around them, as one Kernel.
#ifndef ISOTRACE_KERNELS_ONEDNN_SEQUENCE_H_
#define ISOTRACE_KERNELS_ONEDNN_SEQUENCE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/layout.h"
#include "oneapi/dnnl/dnnl.hpp"

namespace isotrace::kernels::onednn {

const dnnl::engine& Engine();

dnnl::memory::dims Dims(const Extents& sizes);
using DataType = dnnl::memory::data_type;
dnnl::memory::desc Describe(const Layout& layout, DataType type = DataType::f32);
// Leaves the layout to the primitive.
dnnl::memory::desc AnyLayout(const Extents& sizes, DataType type = DataType::f32);

// With the caller's scratchpad, without which a primitive cannot run on two threads at once.
dnnl::primitive_attr Attributes();

// oneDNN falls back on its slow reference code without a word.
bool IsReference(const dnnl::primitive_desc_base& primitive);

// Reference code counts as a refusal.
template <typename Primitive>
Primitive UnlessSlow(Primitive primitive) {
  if (onednn::IsReference(primitive)) throw dnnl::error(dnnl_unimplemented, "only reference code");
  return primitive;
}

// An array that a primitive reads or writes: an operand, a part of the scratch, or a constant.
struct Place {
  dnnl::memory::desc desc;
  int operand = -1;
  size_t scratch_offset = 0;
  dnnl::memory constant = {};
};

using Arguments = std::vector<std::pair<int, Place>>;

class Sequence final : public Kernel {
 public:
  Place Temporary(const dnnl::memory::desc& desc);
  // `place` itself if it has that layout, or else a reordered copy of it.
  Place Reordered(const Place& place, const dnnl::memory::desc& desc);
  void Reorder(const Place& from, const Place& to);
  // The last primitive other than a reorder names the kernel.
  void Add(const dnnl::primitive_desc_base& primitive, Arguments args);

  void Run(const RunContext& context) const override;
  std::string name() const override { return name_; }
  size_t scratch_bytes() const override { return scratch_bytes_; }

 private:
  struct Call {
    dnnl::primitive primitive;
    Arguments args;
  };

  std::vector<Call> calls_;
  std::string name_;
  size_t scratch_bytes_ = 0;
};

// Much of oneDNN's arithmetic on sizes is in 32 bits.
inline constexpr int64_t kMostElements = INT32_MAX;

// What `prepare` returns, or null if oneDNN refuses something that it asks for. Throws
// kResourceExhausted if oneDNN runs out of memory.
KernelPtr UnlessRefused(const Threads& threads, absl::FunctionRef<KernelPtr()> prepare);

}  // namespace isotrace::kernels::onednn

#endif  // ISOTRACE_KERNELS_ONEDNN_SEQUENCE_H_
