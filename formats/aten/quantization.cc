// What PT2E and torchao leave in a quantised model. It all becomes `dequantize` where it can, which
// the runtime keeps narrow.
#include <cmath>
#include <utility>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// A tensor cut into equal blocks, each with a scale and a zero point.
class Blocks {
 public:
  // `counts` of them along each dimension.
  Blocks(Tensor x, Shape counts) : x_(std::move(x)), counts_(std::move(counts)) {
    if (std::ssize(counts_) != x_.dim()) Fail("the blocks must have the rank of the input");
    for (int64_t dim = 0; dim < x_.dim(); ++dim) {
      const SymInt &count = counts_[dim], size = x_.size(dim);
      const bool splits = !count.Is(1) && !count.Is(size);
      if (splits) split_.push_back(dim);
      if (splits || !count.Is(1)) Add(count, count);
      if (splits || count.Is(1)) {
        within_.push_back(std::ssize(grouped_));
        Add(size / count, 1);
      }
    }
  }

  static Blocks Whole(const Call& c) { return Along(c, std::nullopt); }
  static Blocks Channels(const Call& c) { return Along(c, c.integer("axis")); }
  // Of that many elements of the last dimension, or of all.
  static Blocks Rows(const Tensor& x, std::optional<SymInt> group = std::nullopt) {
    Shape counts = x.shape();
    if (counts.empty() || (group && *group < 1)) Fail("the input has no such groups");
    counts.back() = group ? sym_max(counts.back() / *group, 1) : 1;
    return {x, counts};
  }
  static Blocks Sized(const Call& c) {
    const Tensor x = c.tensor("input");
    Shape counts = c.shape("block_size");
    for (int64_t dim = 0; dim < x.dim() && dim < std::ssize(counts); ++dim) {
      if (counts[dim] < 1) Fail("block_size must be positive");
      counts[dim] = counts[dim].Is(x.size(dim)) ? 1 : x.size(dim) / counts[dim];
    }
    return {x, counts};
  }

  // The least and the greatest of each block and 0.
  std::pair<Tensor, Tensor> Range() const {
    const Tensor x = reshape(x_, grouped_);
    if (within_.empty()) return {minimum(x, 0), maximum(x, 0)};
    return {minimum(amin(x, within_, true), 0), maximum(amax(x, within_, true), 0)};
  }

  // Some ops add the zero point before they round, which breaks ties differently.
  Tensor Quantize(const Tensor& scale, const Tensor& zero_point, const Call& c, DType dtype,
                  bool rounds_last = false) const {
    const Tensor x = reshape(x_, grouped_) * Each(1.0 / scale);
    const Tensor shift = zero_point.defined() ? Each(zero_point) : Tensor::Number(0);
    const auto [low, high] = BoundsOf(c, dtype);
    const Tensor whole = rounds_last ? round(x + shift) : round(x) + shift;
    return reshape(to(clamp(whole, low, high), dtype), x_.shape());
  }

  Tensor Dequantize(const Tensor& scale, const Tensor& zero_point, DType dtype) const {
    const bool has_bytes = x_.dtype() == DType::kInt8 || x_.dtype() == DType::kUInt8;
    if (!has_bytes || x_.dim() == 0 || split_.size() > 1 || dtype == DType::kFloat64) {
      Tensor x = to(reshape(x_, grouped_), dtype == DType::kFloat64 ? dtype : DType::kFloat32);
      if (zero_point.defined()) x -= Each(zero_point);
      return reshape(to(x * Each(scale), dtype), x_.shape());
    }
    const Shape shape = NumElements(counts_).Is(1) ? Shape() : counts_;
    const auto factors = [&](const Tensor& x) {
      if (!x.defined()) return x;
      return x.type().is_number() ? full(shape, x.type().number(), DType::kFloat32)
                                  : reshape(x, shape);
    };
    return to(dequantize(x_, factors(scale), factors(zero_point), split_.empty() ? -1 : split_[0]),
              dtype);
  }

  // By default, those of the dtype.
  static std::pair<int64_t, int64_t> BoundsOf(const Call& c, DType dtype) {
    if (IsFloating(dtype) || dtype == DType::kBool || ByteSize(dtype) > 4)
      Refuse("values that are not integers of at most 32 bits", "quantise to torch.int8");
    const int64_t count = int64_t{1} << (8 * ByteSize(dtype));
    const int64_t low = dtype == DType::kUInt8 ? 0 : -count / 2;
    return {c.integer("quant_min", low), c.integer("quant_max", low + count - 1)};
  }

 private:
  static Blocks Along(const Call& c, std::optional<int64_t> axis) {
    const Tensor x = c.tensor("input");
    Shape counts(x.dim(), 1);
    if (axis) {
      const SymInt channels = x.size(*axis);
      counts[*axis < 0 ? *axis + x.dim() : *axis] = channels;
    }
    // These ops compute in f32.
    return {IsFloating(x.dtype()) ? to(x, DType::kFloat32) : x, counts};
  }

  void Add(const SymInt& size, const SymInt& count) {
    grouped_.push_back(size);
    each_.push_back(count);
  }

  Tensor Each(const Tensor& x) const {
    if (x.type().is_number()) return x;
    return reshape(x.dtype() == DType::kFloat64 ? to(x, DType::kFloat32) : x, each_);
  }

  Tensor x_;
  Shape counts_;
  Shape grouped_, each_;  // With a dimension within each block, and the same for one value a block.
  Dims within_, split_;
};

Tensor Restore(const Call& c, const Blocks& blocks, std::string_view scale,
               std::string_view zero_point, std::string_view dtype) {
  c.Ignore({"quant_min", "quant_max", "dtype", "input_dtype"});
  return blocks.Dequantize(c.tensor(scale), c.optional_tensor(zero_point),
                           c.dtype(dtype, DType::kFloat32));
}

Result QuantizeRows(const Call& c, const Blocks& blocks) {
  return blocks.Quantize(c.tensor("scales"), c.tensor("zero_points"), c, c.dtype("dtype"), true);
}

// A scale and a zero point for each block.
std::pair<Tensor, Tensor> Choose(const Blocks& blocks, std::string_view mapping,
                                 std::pair<int64_t, int64_t> bounds, double eps) {
  const auto [least, greatest] = blocks.Range();
  const auto low = static_cast<double>(bounds.first), high = static_cast<double>(bounds.second);
  if (mapping == "ASYMMETRIC") {
    const Tensor scale = maximum((greatest - least) / (high - low), eps);
    return {scale, clamp(low - round(least / scale), low, high)};
  }
  if (mapping != "SYMMETRIC" && mapping != "SYMMETRIC_NO_CLIPPING_ERR")
    Refuse("an unknown mapping_type", "use SYMMETRIC or ASYMMETRIC");
  const Tensor scale = mapping == "SYMMETRIC" ? maximum(-least, greatest) / ((high - low) / 2)
                                              : maximum(least / low, greatest / high);
  return {maximum(scale, eps),
          full(scale.shape(), std::trunc((high + low + 1) / 2), scale.dtype())};
}

Result AsRecorded(const Call& c, const Tensor& scale, const Tensor& zero_point) {
  const auto fit = [](const Tensor& x, const Type& type) {
    if (!type.is_tensor()) Refuse("a size that depends on data");
    return reshape(to(x, type.dtype()), type.shape());
  };
  return {fit(scale, c.recorded(0)), fit(zero_point, c.recorded(1))};
}

Result ChooseForTensor(const Call& c, bool is_symmetric) {
  const DType dtype = c.dtype("dtype");
  const auto [scale, zero_point] =
      Choose(Blocks::Whole(c), is_symmetric ? "SYMMETRIC" : "ASYMMETRIC",
             Blocks::BoundsOf(c, dtype), c.real("eps"));
  return AsRecorded(c, scale,
                    is_symmetric ? full({}, dtype == DType::kUInt8 ? 128 : 0) : zero_point);
}

double EpsilonOf(DType dtype) {
  return std::ldexp(1, dtype == DType::kBFloat16  ? -7
                       : dtype == DType::kFloat16 ? -10
                       : dtype == DType::kFloat32 ? -23
                                                  : -52);
}

Result ChooseForBlocks(const Call& c) {
  c.Ignore({"scale_dtype", "zero_point_dtype", "keepdim"});
  const auto [scale, zero_point] = Choose(Blocks::Sized(c), c.string("mapping_type"),
                                          Blocks::BoundsOf(c, c.dtype("target_dtype")),
                                          c.real("eps", EpsilonOf(c.tensor("input").dtype())));
  return AsRecorded(c, scale, zero_point);
}

// The zero point is taken from the end of the range that is nearer to 0.
Result ChooseForTokens(const Call& c) {
  c.Ignore({"dtype"});
  const auto [least, greatest] = Blocks::Rows(c.tensor("input")).Range();
  const Tensor scale = maximum((greatest - least) / 255, EpsilonOf(DType::kFloat32));
  const Tensor low = least / scale, high = greatest / scale;
  const Tensor zero_point = where((low - 128) + (high + 127) > 0, -128 - low, 127 - high);
  return AsRecorded(c, scale, round(clamp(zero_point, -128, 127)));
}

const Family kQuantization = {
    {"_int_mm",
     [](const Call& c) -> Result {
       return mm(to(c.tensor("self"), DType::kInt32), to(c.tensor("mat2"), DType::kInt32));
     }},
    {"quantized_decomposed::quantize_per_tensor quantized_decomposed::quantize_per_tensor.tensor "
     "quantized_decomposed::quantize_per_tensor.tensor2",
     [](const Call& c) -> Result {
       return Blocks::Whole(c).Quantize(c.tensor("scale"), c.tensor("zero_point"), c,
                                        c.dtype("dtype"));
     }},
    {"quantized_decomposed::dequantize_per_tensor "
     "quantized_decomposed::dequantize_per_tensor.tensor "
     "quantized_decomposed::dequantize_per_tensor.tensor2",
     [](const Call& c) -> Result {
       return Restore(c, Blocks::Whole(c), "scale", "zero_point", "out_dtype");
     }},
    {"quantized_decomposed::quantize_per_channel",
     [](const Call& c) -> Result {
       return Blocks::Channels(c).Quantize(c.tensor("scales"), c.tensor("zero_points"), c,
                                           c.dtype("dtype"));
     }},
    {"quantized_decomposed::dequantize_per_channel",
     [](const Call& c) -> Result {
       return Restore(c, Blocks::Channels(c), "scales", "zero_points", "out_dtype");
     }},
    {"quantized_decomposed::quantize_per_token",
     [](const Call& c) { return QuantizeRows(c, Blocks::Rows(c.tensor("input"))); }},
    {"quantized_decomposed::dequantize_per_token",
     [](const Call& c) -> Result {
       return Restore(c, Blocks::Rows(c.tensor("input")), "scales", "zero_points", "output_dtype");
     }},
    {"quantized_decomposed::quantize_per_channel_group",
     [](const Call& c) {
       return QuantizeRows(c, Blocks::Rows(c.tensor("input"), c.size("group_size", 128)));
     }},
    {"quantized_decomposed::dequantize_per_channel_group",
     [](const Call& c) -> Result {
       return Restore(c, Blocks::Rows(c.tensor("input"), c.size("group_size", 128)), "scales",
                      "zero_points", "output_dtype");
     }},
    {"quantized_decomposed::choose_qparams.tensor",
     [](const Call& c) { return ChooseForTensor(c, false); }},
    {"quantized_decomposed::choose_qparams_symmetric.tensor",
     [](const Call& c) { return ChooseForTensor(c, true); }},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric "
     "quantized_decomposed::_choose_qparams_per_token_asymmetric_impl",
     ChooseForTokens},
    {"torchao::choose_qparams_affine", ChooseForBlocks},
    {"torchao::quantize_affine",
     [](const Call& c) -> Result {
       return Blocks::Sized(c).Quantize(c.tensor("scale"), c.optional_tensor("zero_point"), c,
                                        c.dtype("output_dtype"));
     }},
    {"torchao::dequantize_affine",
     [](const Call& c) -> Result {
       return Restore(c, Blocks::Sized(c), "scale", "zero_point", "output_dtype");
     }},
};

}  // namespace
}  // namespace isotrace::aten
