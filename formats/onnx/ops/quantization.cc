// Operators on quantised tensors. Bytes become `dequantize`, whose products the compiler runs in
// integers.
#include <algorithm>
#include <utility>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"

namespace isotrace::onnx {
namespace {

bool IsBytes(const Tensor& x) { return x.dtype() == DType::kInt8 || x.dtype() == DType::kUInt8; }

// A scale or a zero point at rank 0, or at that of `x`. In blocks it has that rank already.
Tensor LinedUp(const Tensor& factor, const Tensor& x, int64_t axis) {
  if (!factor.defined() || factor.numel().Is(1))
    return factor.defined() ? ReshapeTo(factor, {}) : factor;
  if (factor.dim() != 1 || x.dim() == 1) return factor;
  axis = WrapDim(axis, x.dim());
  return reshape(factor, Splice(Shape(x.dim(), 1), axis, axis + 1, factor.shape()));
}

// With an element for each of those of `x` along `axis`. The last block may be short.
Tensor Unblocked(const Tensor& factor, const Tensor& x, int64_t axis, int64_t block) {
  if (!factor.defined() || block <= 0 || factor.dim() == 0) return factor;
  return index_select(factor, axis, floor_divide(arange(x.size(axis)), block));
}

// In f32.
Tensor Dequantized(const Tensor& x, Tensor scale, Tensor zero, int64_t axis = 1,
                   int64_t block = 0) {
  scale = LinedUp(scale, x, axis);
  zero = LinedUp(zero, x, axis);
  if (zero.defined() && zero.dim() != scale.dim()) {
    const std::vector<Tensor> both = broadcast_tensors({scale, zero});
    scale = both[0];
    zero = both[1];
  }
  if (IsBytes(x) && x.dim() > 0 && (block <= 0 || IsKnown(x.size(axis) % block == 0)))
    return dequantize(x, scale, zero, block > 0 ? axis : 0);
  const DType exact = x.dtype() == DType::kInt32 ? DType::kInt64 : DType::kFloat32;
  const Tensor centred =
      zero.defined() ? to(x, exact) - to(Unblocked(zero, x, axis, block), exact) : x;
  return to(centred, DType::kFloat32) * to(Unblocked(scale, x, axis, block), DType::kFloat32);
}

// `steps` is the value over its scale.
Tensor Rounded(const Tensor& steps, const Tensor& zero, ElementType type) {
  auto [least, most] = internal::Limits(type.dtype);
  if (type.narrow_bits != 0) {
    least = type.dtype == DType::kInt8 ? -(1 << (type.narrow_bits - 1)) : 0;
    most = least.integer() + (1 << type.narrow_bits) - 1;
  }
  const Tensor whole = round(to(steps, DType::kFloat32));
  return to(clamp(zero.defined() ? whole + to(zero, DType::kFloat32) : whole, least, most),
            type.dtype);
}

// With the scale at that input, and the zero point after it.
Tensor Requantized(const Call& c, const Tensor& x, size_t scale) {
  return Rounded(x / to(c.scalar(scale), DType::kFloat32),
                 c.has_input(scale + 1) ? reshape(c[scale + 1], {}) : Tensor(),
                 {c.has_input(scale + 1) ? c[scale + 1].dtype() : c[0].dtype()});
}

// The tensor at that input, with its scale and its zero point after it.
Tensor Real(const Call& c, size_t input, int64_t axis = 1) {
  return Dequantized(c[input], c[input + 1], c.optional(input + 2), axis);
}

Result Quantize(const Call& c) {
  const Tensor& x = c[0];
  const int64_t axis = c.integer("axis", 1), block = c.integer("block_size", 0),
                named = c.integer("output_dtype", 0);
  const ElementType type = c.has_input(2) ? ElementType{c[2].dtype(), c.value(2).narrow_bits}
                                          : ElementType::Of(named != 0 ? named : 2);
  const auto factor = [&](const Tensor& y) {
    return Unblocked(LinedUp(y, x, axis), x, axis, block);
  };
  const DType precision =
      c.dtype("precision", ByteSize(c[1].dtype()) == 1 ? DType::kFloat32 : c[1].dtype());
  const Tensor steps = to(x, precision) / to(factor(c[1]), precision);
  if (IsFloating(type.dtype)) return Convert(c, steps, type.dtype);
  c.Ignore({"saturate"});
  return Value(Rounded(steps, factor(c.optional(2)), type), type.narrow_bits);
}

Result Dequantize(const Call& c) {
  const DType dtype = c.dtype("output_dtype", c[1].dtype());
  const Tensor scale = ByteSize(c[1].dtype()) == 1 ? to(c[1], DType::kFloat32) : c[1];
  return to(
      Dequantized(c[0], scale, c.optional(2), c.integer("axis", 1), c.integer("block_size", 0)),
      dtype);
}

// The bytes, their scale and their zero point.
std::vector<Tensor> QuantizeDynamically(const Tensor& x) {
  const Tensor least = minimum(amin(x), 0), span = maximum(amax(x), 0) - least;
  const Tensor scale = where(span == 0, 1, span / 255),
               zero = Rounded(-least / scale, {}, {DType::kUInt8});
  return {Rounded(x / scale, zero, {DType::kUInt8}), scale, zero};
}

// Exact in i32. Nearly every model converts that at once, and so takes the quicker `in_f32`.
template <typename Product>
Value IntegerProduct(const Call& c, int64_t left_axis, int64_t right_axis, const Product& product) {
  const auto centred = [&](size_t input, int64_t axis) {
    return Dequantized(c[input], ones({}), c.optional(input + 2), axis);
  };
  const Tensor left = centred(0, left_axis), right = centred(1, right_axis);
  Value result = to(product(to(left, DType::kFloat64), to(right, DType::kFloat64)), DType::kInt32);
  result.in_f32 = product(left, right);
  return result;
}

Tensor WithBias(const Call& c, const Tensor& x, size_t input) {
  return c.has_input(input) ? x + c[input] : x;
}

// An i32 bias is in steps of the product of the two scales.
Tensor RealBias(const Call& c, size_t input) {
  return c.has_input(input) ? to(c[input], DType::kFloat32) * (reshape(c[1], {}) * c[4]) : Tensor();
}

Result QuantizedGemm(const Call& c) {
  const bool transposed = c.flag("transB");
  const Tensor a = Real(c, 0), b = Real(c, 3, transposed ? 0 : 1);
  Tensor y = matmul(c.flag("transA") ? transpose(a, 0, 1) : a, transposed ? transpose(b, 0, 1) : b);
  if (c.has_input(6)) y += RealBias(c, 6);
  y *= c.real("alpha", 1);
  return c.has_input(7) ? Requantized(c, y, 7) : y;
}

Result QuantizedPool(const Call& c) {
  const bool last = c.flag("channels_last");
  const Tensor x = last ? movedim(Real(c, 0), -1, 1) : Real(c, 0);
  const Tensor y = c.op() == "QLinearAveragePool"
                       ? AveragePool(c, x)
                       : mean(x, DimRange(2, WithLeastRank(x, 3).dim()), true);
  return Requantized(c, last ? movedim(y, 1, -1) : y, 3);
}

Result QuantizedConcat(const Call& c) {
  std::vector<Tensor> parts;
  for (size_t input = 2; input < c.values().size(); input += 3) parts.push_back(Real(c, input));
  return Requantized(c, cat(parts, c.integer("axis")), 0);
}

// Each byte of the last dimension as its several fields, the first of which is in the low bits.
Tensor Unpacked(const Tensor& bytes, int64_t bits) {
  if (bits == 8) return bytes;
  return flatten(
      bitwise_right_shift(unsqueeze(bytes, -1), to(arange(8 / bits) * bits, DType::kUInt8)) &
          ((1 << bits) - 1),
      -2);
}

int64_t Bits(const Call& c) {
  const int64_t bits = c.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) Refuse(absl::StrCat(bits, " bits"), "use 2, 4 or 8");
  return bits;
}

Result MatMulNBits(const Call& c) {
  // It allows rounding the activations, which is for the options of the compiler to say.
  c.Ignore({"accuracy_level"});
  if (c.has_input(4)) Refuse("g_idx", "quantise without reordering the rows");
  const int64_t bits = Bits(c), depth = Positive(c, "K"), columns = Positive(c, "N"),
                block = Positive(c, "block_size"), blocks = (depth + block - 1) / block;
  const Tensor bytes = reshape(c[1], {columns, -1}), scale = reshape(c[2], {columns, blocks});
  Tensor zero = c.has_input(3) ? reshape(c[3], {columns, -1})
                               : full(scale.shape(), 1 << (bits - 1), DType::kFloat32);
  if (zero.dtype() == DType::kUInt8) zero = narrow(Unpacked(zero, bits), 1, 0, blocks);
  const Tensor weight = bits == 4 ? dequantize(bytes, scale, zero, 1, 4)
                                  : dequantize(Unpacked(bytes, bits), scale, zero, 1);
  const Tensor x =
      depth == blocks * block ? c[0] : constant_pad_nd(c[0], {0, blocks * block - depth});
  return WithBias(c, to(linear(to(x, DType::kFloat32), weight), x.dtype()), 5);
}

// Only the rows that it picks are dequantised.
Result GatherQuantized(const Call& c) {
  const Tensor& table = c[0];
  const int64_t along = WrapDim(c.integer("gather_axis", 0), table.dim()),
                axis = WrapDim(c.integer("quantize_axis", 1), table.dim());
  const int64_t bits = Bits(c), block = Positive(c, "block_size", 128);
  const bool is_packed = c.value(0).narrow_bits == 0;
  const Tensor rows = flatten(Wrapped(c, c[1], table.size(along)));
  const auto picked = [&](const Tensor& x, bool in_blocks) {
    const Tensor y =
        index_select(x, along, in_blocks && along == axis ? floor_divide(rows, block) : rows);
    return is_packed && y.dtype() == DType::kUInt8 ? Unpacked(y, bits) : y;
  };
  const Tensor scale = picked(c[2], true);
  const Tensor zero = c.has_input(3) ? narrow(picked(c[3], true), -1, 0, scale.size(-1))
                                     : full(scale.shape(), is_packed ? 1 << (bits - 1) : 0);
  const Tensor y = Dequantized(picked(table, false), scale, zero, axis, along == axis ? 1 : block);
  return to(reshape(y, Splice(y.shape(), along, along + 1, c[1].shape())), scale.dtype());
}

const Family kQuantization = {
    {"ConvInteger",
     [](const Call& c) -> Result {
       return IntegerProduct(
           c, 1, 0, [&](const Tensor& x, const Tensor& w) { return Convolve(c, x, w, {}); });
     }},
    {"DequantizeLinear ms.DequantizeLinear", Dequantize},
    {"DynamicQuantizeLinear", [](const Call& c) -> Result { return QuantizeDynamically(c[0]); }},
    {"MatMulInteger",
     [](const Call& c) -> Result {
       return IntegerProduct(c, -2, -1,
                             [](const Tensor& a, const Tensor& b) { return matmul(a, b); });
     }},
    {"QLinearConv",
     [](const Call& c) -> Result {
       return Requantized(c, Convolve(c, Real(c, 0), Real(c, 3, 0), RealBias(c, 8)), 6);
     }},
    {"QLinearMatMul",
     [](const Call& c) -> Result {
       return Requantized(c, matmul(Real(c, 0, -2), Real(c, 3, -1)), 6);
     }},
    {"QuantizeLinear ms.QuantizeLinear", Quantize},
    {"ms.DynamicQuantizeMatMul",
     [](const Call& c) -> Result {
       const std::vector<Tensor> a = QuantizeDynamically(c[0]);
       return WithBias(c, matmul(Dequantized(a[0], a[1], a[2]), Real(c, 1, -1)), 4);
     }},
    {"ms.GatherBlockQuantized", GatherQuantized},
    {"ms.MatMulIntegerToFloat",
     [](const Call& c) -> Result {
       return WithBias(c,
                       to(matmul(Dequantized(c[0], c[2], c.optional(4), -2),
                                 Dequantized(c[1], c[3], c.optional(5), -1)),
                          c[2].dtype()),
                       6);
     }},
    {"ms.MatMulNBits", MatMulNBits},
    {"ms.QGemm", QuantizedGemm},
    {"ms.QLinearAdd",
     [](const Call& c) -> Result { return Requantized(c, Real(c, 0) + Real(c, 3), 6); }},
    {"ms.QLinearAveragePool ms.QLinearGlobalAveragePool", QuantizedPool},
    {"ms.QLinearConcat", QuantizedConcat},
    {"ms.QLinearLeakyRelu",
     [](const Call& c) -> Result {
       return Requantized(c, leaky_relu(Real(c, 0), c.real("alpha", 0.01f)), 3);
     }},
    {"ms.QLinearMul",
     [](const Call& c) -> Result { return Requantized(c, Real(c, 0) * Real(c, 3), 6); }},
    {"ms.QLinearSigmoid",
     [](const Call& c) -> Result { return Requantized(c, sigmoid(Real(c, 0)), 3); }},
    {"ms.QLinearSoftmax",
     [](const Call& c) -> Result {
       const int64_t axis = c.integer("axis", -1);
       const Tensor x = c.integer("opset") < 13 ? flatten(Real(c, 0), axis) : Real(c, 0);
       return Requantized(c, reshape(softmax(x, c.integer("opset") < 13 ? -1 : axis), c[0].shape()),
                          3);
     }},
};

}  // namespace
}  // namespace isotrace::onnx
