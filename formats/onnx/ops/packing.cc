// Operators that pack small codes into words.
#include <algorithm>
#include <bit>

#include "isotrace/formats/onnx/ops/helpers.h"

namespace isotrace::onnx {
namespace {

// Each group of digits is a number, and the bits of those numbers follow each other, the lowest
// first.
struct Packing {
  explicit Packing(const Call& c)
      : radix(c.has("bits") ? int64_t{1} << std::min<int64_t>(Positive(c, "bits"), 9)
                            : Positive(c, "radix")),
        group(c.has("bits") ? 1 : Positive(c, "group_size")) {
    if (radix < 2 || radix > 256) Fail("a digit must have from 2 to 256 values");
    SymInt values = 1;
    for (int64_t i = 0; i < group; ++i) values *= radix;
    width = std::bit_width(static_cast<uint64_t>(values.value() - 1));
  }

  int64_t radix, group, width;
};

// Both work along the last dimension, in i64, with the lowest digit first.
Tensor ToDigits(const Tensor& numbers, int64_t radix, int64_t count) {
  return flatten(floor_divide(unsqueeze(numbers, -1), pow(radix, arange(count))) % radix, -2);
}

Tensor FromDigits(const Tensor& digits, int64_t radix, int64_t count) {
  const SymInt numbers = (digits.size(-1) + count - 1) / count;
  const Tensor whole = constant_pad_nd(digits, {0, numbers * count - digits.size(-1)});
  return sum(unflatten(whole, -1, {numbers, count}) * pow(radix, arange(count)), -1);
}

Result Pack(const Call& c) {
  const Packing p(c);
  const int64_t axis = c.integer("axis", -1);
  const DType word = c.dtype("output_type", DType::kUInt8);
  if (word != DType::kUInt8 && word != DType::kUInt32) Fail("a word is u8 or u32, not ", word);
  const Tensor bits = ToDigits(
      FromDigits(to(movedim(c[0], axis, -1), DType::kInt64), p.radix, p.group), 2, p.width);
  return to(movedim(FromDigits(bits, 2, word == DType::kUInt8 ? 8 : 32), -1, axis), word);
}

Result Unpack(const Call& c) {
  const Packing p(c);
  const int64_t axis = c.integer("axis", -1);
  const Tensor bits = ToDigits(to(movedim(c[0], axis, -1), DType::kInt64), 2,
                               c[0].dtype() == DType::kUInt8 ? 8 : 32);
  const Tensor digits = ToDigits(FromDigits(bits, 2, p.width), p.radix, p.group);
  return to(movedim(narrow(digits, -1, 0, c.size(1, {})), -1, axis), DType::kUInt8);
}

const Family kPacking = {{"Pack", Pack}, {"Unpack", Unpack}};

}  // namespace
}  // namespace isotrace::onnx
