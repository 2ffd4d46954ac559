#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

Types DftRule(const Signature& call) {
  const Type& input = call.inputs[0];
  const SymInt& size = call.attr("size").size();
  const bool forward = call.attr("forward").boolean(), real = call.attr("real").boolean();
  if (input.dtype() != DType::kFloat32 && input.dtype() != DType::kFloat64)
    Fail("it needs f32 or f64");
  if (!Expect(size >= 1)) Fail("it needs a signal of at least one element");
  const Shape signal = real ? Shape{size} : Shape{size, 2};
  const Shape spectrum = {real ? size / 2 + 1 : size, 2};
  const Shape &from = forward ? signal : spectrum, &to = forward ? spectrum : signal;
  if (input.rank() < std::ssize(from)) Fail("the last sizes must be ", from);
  const auto* split = input.shape().end() - from.size();
  ExpectEqual(Shape(split, input.shape().end()), from, "the last sizes and the transform's");
  Shape shape(input.shape().begin(), split);
  shape.insert(shape.end(), to.begin(), to.end());
  return {Type(input.dtype(), std::move(shape))};
}

}  // namespace

ISOTRACE_EARLY const Op dft("iso::dft(Tensor self, SymInt size, *, bool forward, bool real)",
                            DftRule);

}  // namespace isotrace::prim
