#include <cstdint>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/elements.h"
#include "isotrace/kernels/reference/families.h"
#include "isotrace/kernels/reference/random.h"

namespace isotrace::reference {
namespace {

template <typename Element>
void Generate(const Buffer& out, Element element) {
  for (int64_t i = 0, count = out.numel(); i < count; ++i) Store(element(i), out, i);
}

void Full(const KernelCall& call) {
  const Scalar& fill = call.attr("fill_value").scalar();
  if (IsFloating(fill.dtype())) {
    Generate(call.outputs[0], [value = fill.ToDouble()](int64_t) { return value; });
  } else {
    Generate(call.outputs[0], [value = fill.integer().value()](int64_t) { return value; });
  }
}

void Arange(const KernelCall& call) {
  Generate(call.outputs[0], [](int64_t i) { return i; });
}

void FillUniform(const KernelCall& call) {
  const Buffer &keys = call.inputs[0], &out = call.outputs[0];
  const int64_t per_key = NumElements(call.attr("size").shape()).value();
  Generate(out, [&](int64_t i) {
    return Uniform(Load<int64_t>(keys, i / per_key), i % per_key, out.dtype);
  });
}

}  // namespace

Family SourceKernels() {
  return {{&prim::full, Full}, {&prim::arange, Arange}, {&prim::uniform, FillUniform}};
}

}  // namespace isotrace::reference
