// Runs reference kernels on small arrays, whose text is what the tests compare.
#ifndef ISOTRACE_TESTS_KERNELS_REFERENCE_ARRAY_H_
#define ISOTRACE_TESTS_KERNELS_REFERENCE_ARRAY_H_

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "isotrace/ir/op.h"

namespace isotrace::reference {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

struct Array {
  Type type;
  std::vector<char> bytes;

  std::vector<double> Values() const;
  // "f32[2] 1 0.5", with reals to six digits.
  std::string Text() const;
};

// Without a shape, these have rank 1.
Array Of(DType dtype, const std::vector<double>& values, const Shape& shape = {-1});
Array F32(const std::vector<double>& values, const Shape& shape = {-1});
Array I64(const std::vector<int64_t>& values, const Shape& shape = {-1});
Array Number(const Scalar& value);

Array Compute(const Op& op, const std::vector<Array>& inputs, const Attrs& attrs = {});
// The result's text, or the message of the error.
std::string Show(const Op& op, const std::vector<Array>& inputs, const Attrs& attrs = {});

}  // namespace isotrace::reference

#endif  // ISOTRACE_TESTS_KERNELS_REFERENCE_ARRAY_H_
