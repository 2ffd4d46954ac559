#include "isotrace/tracer/ops/nn/padding.h"

#include <string>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

// The `count` elements that go before or after `x` along `dim`.
Tensor Border(const Tensor& x, int64_t dim, const SymInt& count, bool before,
              const std::string& mode) {
  const SymInt size = x.size(dim);
  if (mode == "replicate") {
    if (!Expect(size >= 1)) Fail("dimension ", dim, " is empty");
    return expand(narrow(x, dim, before ? 0 : size - 1, 1), nn::Resized(x, dim, count));
  }
  if (mode == "reflect") {
    if (!Expect(count < size)) Fail("a reflection of ", count, " needs a greater size than ", size);
    return flip(narrow(x, dim, before ? 1 : size - 1 - count, count), dim);
  }
  if (!Expect(count <= size))
    Fail("a padding of ", count, " wraps around the size ", size, " more than once");
  return narrow(x, dim, before ? size - count : 0, count);
}

Tensor Extend(const Tensor& x, int64_t dim, const SymInt& before, const SymInt& after,
              const std::string& mode) {
  std::vector<Tensor> parts;
  if (!IsKnown(before <= 0)) parts.push_back(Border(x, dim, sym_max(before, 0), true, mode));
  parts.push_back(x);
  if (!IsKnown(after <= 0)) parts.push_back(Border(x, dim, sym_max(after, 0), false, mode));
  return parts.size() == 1 ? x : cat(parts, dim);
}

Tensor Crop(const Tensor& x, int64_t dim, const SymInt& before, const SymInt& after) {
  if (IsKnown(before >= 0) && IsKnown(after >= 0)) return x;
  return narrow(x, dim, -sym_min(before, 0), x.size(dim) + sym_min(before, 0) + sym_min(after, 0));
}

Tensor Padded(Tensor x, const Shape& amounts, const std::string& mode) {
  if (mode != "reflect" && mode != "replicate" && mode != "circular")
    Fail(R"(the mode must be "constant", "reflect", "replicate" or "circular")");
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x.dim())
    Fail("it needs two amounts for each padded dimension");
  for (int64_t i = 0; i < std::ssize(amounts); i += 2) {
    const int64_t dim = x.dim() - 1 - i / 2;
    const SymInt &before = amounts[i], &after = amounts[i + 1];
    const SymInt size = x.size(dim) + before + after;
    // As in ATen, only a circular padding does not see the elements that are cropped.
    x = mode == "circular" ? Extend(Crop(x, dim, before, after), dim, before, after, mode)
                           : Crop(Extend(x, dim, before, after, mode), dim, before, after);
    x = internal::ReshapeTo(x, nn::Resized(x, dim, size));
  }
  return x;
}

ISOTRACE_EARLY const CompositeOp kPad("pad(Tensor self, SymInt[] pad, str mode)", Padded);

Tensor PadImage(const Operand& x, const Shape& amounts, int64_t rank, std::string_view mode) {
  if (std::ssize(amounts) != 2 * rank)
    Fail("padding ", rank, " dimensions needs ", 2 * rank, " amounts, not ", amounts);
  return pad(x, amounts, mode);
}

}  // namespace

Tensor pad(const Operand& x, const Shape& amounts, std::string_view mode, const Scalar& value) {
  if (mode == "constant") return constant_pad_nd(x, amounts, value);
  return Apply(kPad, x, amounts, std::string(mode));
}

Tensor reflection_pad1d(const Operand& x, const Shape& amounts) {
  return PadImage(x, amounts, 1, "reflect");
}
Tensor reflection_pad2d(const Operand& x, const Shape& amounts) {
  return PadImage(x, amounts, 2, "reflect");
}
Tensor reflection_pad3d(const Operand& x, const Shape& amounts) {
  return PadImage(x, amounts, 3, "reflect");
}
Tensor replication_pad1d(const Operand& x, const Shape& amounts) {
  return PadImage(x, amounts, 1, "replicate");
}
Tensor replication_pad2d(const Operand& x, const Shape& amounts) {
  return PadImage(x, amounts, 2, "replicate");
}
Tensor replication_pad3d(const Operand& x, const Shape& amounts) {
  return PadImage(x, amounts, 3, "replicate");
}

}  // namespace isotrace
