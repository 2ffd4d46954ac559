#include "isotrace/formats/aten/complex.h"

#include <algorithm>
#include <array>
#include <utility>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

using enum Aliasing;

enum Part : uint8_t { kReal, kImaginary };

// The arguments that may hold complex numbers, as opposed to sizes, indices and conditions.
constexpr std::array<std::string_view, 8> kOperands = {"self",    "other", "mat2",       "src",
                                                       "tensors", "value", "fill_value", "values"};

Tensor PartOf(const Tensor& x, bool is_complex, Part part) {
  if (is_complex) return select(x, -1, static_cast<int64_t>(part));
  if (part == kReal) return x;
  return x.type().is_number() ? Tensor::Number(0) : zeros_like(x);
}

Tensor PartOf(const Call& c, std::string_view name, Part part) {
  return PartOf(c.tensor(name), IsComplex(c, name), part);
}

Tensor Pairs(const Tensor& real, const Tensor& imaginary) {
  return stack(broadcast_tensors({real, imaginary}), -1);
}

// Calls the real op `name` on one part of the first operand, and on one part of the others.
std::vector<Tensor> CallOnParts(const Call& c, std::string_view name, Part first, Part others) {
  std::vector<Argument> arguments = c.arguments();
  Part part = first;
  for (Argument& argument : arguments) {
    if (std::ranges::count(kOperands, argument.name) == 0) continue;
    for (size_t i = 0; i < argument.values.size(); ++i) {
      Tensor& value = argument.values[i];
      if (value.defined())
        value = PartOf(value, argument.is_complex[i], std::exchange(part, others));
    }
  }
  const Call real(std::move(arguments), {});
  Result result = FindOverload(name).binding->function(real);
  for (size_t i = 0; i < c.arguments().size(); ++i)
    c.arguments()[i].read |= real.arguments()[i].read;
  return std::move(result.values);
}

// For an op that treats the two parts alike and apart.
Result Linear(const Call& c, std::string_view name) {
  std::vector<Tensor> results = CallOnParts(c, name, kReal, kReal);
  const std::vector<Tensor> imaginary = CallOnParts(c, name, kImaginary, kImaginary);
  for (size_t i = 0; i < results.size(); ++i) results[i] = Pairs(results[i], imaginary[i]);
  return results;
}

// For an op that multiplies two operands.
Result Product(const Call& c, std::string_view name) {
  if (c.has("tensors") && c.tensors("tensors").size() != 2)
    Refuse("other than two complex operands", "multiply two at a time");
  const auto term = [&](Part a, Part b) { return CallOnParts(c, name, a, b).at(0); };
  return Pairs(term(kReal, kReal) - term(kImaginary, kImaginary),
               term(kReal, kImaginary) + term(kImaginary, kReal));
}

Result Convert(const Call& c) {
  if (!IsComplex(c, c.has("dtype") ? "dtype" : c.has("other") ? "other" : "self"))
    Refuse("a conversion from complex to real", "take .real");
  return Linear(c, "to.dtype");
}

Result Divide(const Call& c) {
  const Tensor a = PartOf(c, "self", kReal), b = PartOf(c, "self", kImaginary);
  const Tensor real = PartOf(c, "other", kReal), imaginary = PartOf(c, "other", kImaginary);
  if (!IsComplex(c, "other")) return Pairs(a / real, b / real);
  // Dividing by the length twice avoids its square, which could overflow.
  const Tensor length = hypot(real, imaginary), cosine = real / length, sine = imaginary / length;
  return Pairs((a * cosine + b * sine) / length, (b * cosine - a * sine) / length);
}

Tensor Polar(const Tensor& length, const Tensor& angle) {
  return Pairs(length * cos(angle), length * sin(angle));
}

const Family kComplex = {
    {"complex::view_as_real complex::view_as_complex complex::resolve_conj complex::resolve_neg "
     "complex::alias complex::lift_fresh",
     [](const Call& c) -> Result { return c.tensor("self"); }, kView},
    {"complex::detach", [](const Call& c) -> Result { return detach(c.tensor("self")); }, kView},
    {"complex::real", [](const Call& c) -> Result { return PartOf(c, "self", kReal); }, kView},
    {"complex::imag", [](const Call& c) -> Result { return PartOf(c, "self", kImaginary); }, kView},
    {"complex::conj complex::_conj",
     [](const Call& c) -> Result { return Conjugate(c.tensor("self")); }, kView,
     [](const Call& /*call*/, size_t /*result*/, const Tensor& changed) {
       return Conjugate(changed);
     }},
    {"complex::mH complex::adjoint complex::matrix_H",
     [](const Call& c) -> Result { return Conjugate(Linear(c, "mT").values.at(0)); }, kView},
    {"complex::conj_physical complex::_conj_physical",
     [](const Call& c) -> Result { return Conjugate(c.tensor("self")); }},
    {"complex::complex",
     [](const Call& c) -> Result { return Pairs(c.tensor("real"), c.tensor("imag")); }},
    {"complex::polar",
     [](const Call& c) -> Result { return Polar(c.tensor("abs"), c.tensor("angle")); }},
    {"complex::exp",
     [](const Call& c) -> Result {
       return Polar(exp(PartOf(c, "self", kReal)), PartOf(c, "self", kImaginary));
     }},
    {"complex::abs",
     [](const Call& c) -> Result {
       return hypot(PartOf(c, "self", kReal), PartOf(c, "self", kImaginary));
     }},
    {"complex::angle",
     [](const Call& c) -> Result {
       return atan2(PartOf(c, "self", kImaginary), PartOf(c, "self", kReal));
     }},
    {"complex::div.Tensor complex::div.Scalar", Divide},
    {"complex::clone complex::_to_copy", Convert},
    {"complex::contiguous complex::to.dtype complex::to.dtype_layout complex::to.device "
     "complex::to.other complex::type_as",
     Convert, kConvert},
    {"complex::sym_size.int",
     [](const Call& c) -> Result { return PartOf(c, "self", kReal).size(c.integer("dim")); }},
    {"complex::sym_numel",
     [](const Call& c) -> Result { return PartOf(c, "self", kReal).numel(); }},
    {"complex::sym_stride.int complex::sym_storage_offset",
     [](const Call& c) { return FindOverload("sym_stride.int").binding->function(c); }},
    {"complex::_assert_tensor_metadata",
     [](const Call& c) -> Result {
       return CallOnParts(c, "_assert_tensor_metadata", kReal, kReal);
     }},

    {"complex::mul.Tensor complex::mul.Scalar",
     [](const Call& c) { return Product(c, "mul.Tensor"); }},
    {"complex::matmul", [](const Call& c) { return Product(c, "matmul"); }},
    {"complex::mm", [](const Call& c) { return Product(c, "mm"); }},
    {"complex::bmm", [](const Call& c) { return Product(c, "bmm"); }},
    {"complex::einsum", [](const Call& c) { return Product(c, "einsum"); }},

    {"complex::add.Tensor complex::add.Scalar",
     [](const Call& c) { return Linear(c, "add.Tensor"); }},
    {"complex::sub.Tensor complex::sub.Scalar",
     [](const Call& c) { return Linear(c, "sub.Tensor"); }},
    {"complex::neg", [](const Call& c) { return Linear(c, "neg"); }},
    {"complex::sum complex::sum.dim_IntList", [](const Call& c) { return Linear(c, "sum"); }},
    {"complex::mean complex::mean.dim", [](const Call& c) { return Linear(c, "mean"); }},
    {"complex::zeros complex::zeros_like complex::new_zeros",
     [](const Call& c) { return Linear(c, "zeros"); }},
    {"complex::full complex::full_like complex::new_full",
     [](const Call& c) { return Linear(c, "full"); }},
    {"complex::empty.memory_format complex::empty_like complex::new_empty",
     [](const Call& c) { return Linear(c, "empty_like"); }},
    {"complex::zero", [](const Call& c) { return Linear(c, "zero"); }},
    {"complex::fill.Scalar complex::fill.Tensor",
     [](const Call& c) { return Linear(c, "fill.Scalar"); }},
    {"complex::index_put", [](const Call& c) { return Linear(c, "index_put"); }},
    {"complex::masked_fill.Scalar complex::masked_fill.Tensor",
     [](const Call& c) { return Linear(c, "masked_fill.Scalar"); }},
    {"complex::copy", [](const Call& c) { return Linear(c, "copy"); }},
    {"complex::cat", [](const Call& c) { return Linear(c, "cat"); }},
    {"complex::stack", [](const Call& c) { return Linear(c, "stack"); }},
    {"complex::flip", [](const Call& c) { return Linear(c, "flip"); }},
    {"complex::roll", [](const Call& c) { return Linear(c, "roll"); }},
    {"complex::repeat", [](const Call& c) { return Linear(c, "repeat"); }},
    {"complex::constant_pad_nd", [](const Call& c) { return Linear(c, "constant_pad_nd"); }},
    {"complex::pad", [](const Call& c) { return Linear(c, "pad"); }},
    {"complex::index.Tensor", [](const Call& c) { return Linear(c, "index.Tensor"); }},
    {"complex::index_select", [](const Call& c) { return Linear(c, "index_select"); }},
    {"complex::where.self", [](const Call& c) { return Linear(c, "where.self"); }},
    {"complex::slice_scatter", [](const Call& c) { return Linear(c, "slice_scatter"); }},
    {"complex::select_scatter", [](const Call& c) { return Linear(c, "select_scatter"); }},
    {"complex::reshape", [](const Call& c) { return Linear(c, "reshape"); }, kReshape},
    {"complex::flatten.using_ints", [](const Call& c) { return Linear(c, "flatten.using_ints"); },
     kReshape},
    {"complex::view complex::_unsafe_view", [](const Call& c) { return Linear(c, "view"); }, kView},
    {"complex::unsqueeze", [](const Call& c) { return Linear(c, "unsqueeze"); }, kView},
    {"complex::squeeze.dim complex::squeeze.dims",
     [](const Call& c) { return Linear(c, "squeeze.dim"); }, kView},
    {"complex::permute", [](const Call& c) { return Linear(c, "permute"); }, kView},
    {"complex::transpose.int", [](const Call& c) { return Linear(c, "transpose.int"); }, kView},
    {"complex::t complex::mT", [](const Call& c) { return Linear(c, "mT"); }, kView},
    {"complex::numpy_T", [](const Call& c) { return Linear(c, "numpy_T"); }, kView},
    {"complex::diagonal", [](const Call& c) { return Linear(c, "diagonal"); }, kView},
    {"complex::unbind.int", [](const Call& c) { return Linear(c, "unbind.int"); }, kView},
    {"complex::expand", [](const Call& c) { return Linear(c, "expand"); }, kView},
    {"complex::slice.Tensor", [](const Call& c) { return Linear(c, "slice.Tensor"); }, kView},
    {"complex::select.int", [](const Call& c) { return Linear(c, "select.int"); }, kView},
    {"complex::narrow", [](const Call& c) { return Linear(c, "narrow"); }, kView},
    {"complex::split_with_sizes", [](const Call& c) { return Linear(c, "split_with_sizes"); },
     kView},
};

}  // namespace

bool IsComplex(const Call& call, std::string_view name) {
  const auto found = std::ranges::find(call.arguments(), name, &Argument::name);
  return found != call.arguments().end() && !found->is_complex.empty() && found->is_complex[0];
}

Tensor Conjugate(const Tensor& pairs) { return Pairs(select(pairs, -1, 0), -select(pairs, -1, 1)); }

}  // namespace isotrace::aten
