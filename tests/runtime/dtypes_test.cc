// The loop program in every dtype, on every instruction set, against the reference kernels.
#include <cmath>
#include <cstdint>
#include <limits>

#include "gmock/gmock.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/reference_backend.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

using enum DType;
using testing::HasSubstr;
using testing::Not;

constexpr std::array kDTypes = {kBool,  kUInt8,   kInt8,     kInt16,   kInt32,
                                kInt64, kFloat16, kBFloat16, kFloat32, kFloat64};

// The distance from 1 to the next value.
double EpsilonOf(DType dtype) {
  return dtype == kFloat64   ? 0x1p-52
         : dtype == kFloat32 ? 0x1p-23
         : dtype == kFloat16 ? 0x1p-10
                             : 0x1p-7;
}

// The edges of every dtype, ties for rounding, and then values with random bits.
Tensor Samples(DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<double> reals = {0,     -0.0, 1,     -1,     0.5,        -2.5,       3,
                               127.9, -129, 255.5, 65'520, 1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11,
                               3e-8,  3e9,  -1e19, 1e300,  kInfinity,  -kInfinity, NAN};
  std::vector<int64_t> integers = {0,
                                   1,
                                   -1,
                                   2,
                                   3,
                                   -7,
                                   127,
                                   -128,
                                   255,
                                   32'767,
                                   -32'768,
                                   INT32_MAX,
                                   INT32_MIN,
                                   (int64_t{1} << 24) + 1,
                                   (int64_t{1} << 53) + 1,
                                   (int64_t{1} << 62) + (int64_t{1} << 38) + 1,
                                   INT64_MAX,
                                   INT64_MIN};
  std::mt19937 random(1);
  while (reals.size() < 37) reals.push_back(4 * RandomReal(random));
  while (integers.size() < 37)
    integers.push_back(static_cast<int64_t>(RandomReal(random) * 0x1p52));
  const BackendScope scope(ReferenceBackend());
  return to(IsFloating(dtype) ? Tensor::FromVector(reals) : Tensor::FromVector(integers), dtype);
}

// Each element by itself is within that many ulps, and no reference kernel runs.
void ExpectAgreement(const ListFunction& function, const List& inputs, double ulps,
                     const std::vector<std::string>& disabled = {}) {
  const List expected = OnReference(function, inputs);
  const Program program = TraceList(function, inputs);
  kernels::ForEachTarget([&] {
    const Executable executable =
        ValueOrThrow(Compile(program, {.disabled = disabled, .kernels = {"simd"}}));
    const List actual = RunOrThrow(executable, inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_TRUE(actual[i].type().Is(expected[i].type()));
      // Below this, floats have fewer bits.
      const double least = expected[i].dtype() == kFloat16   ? 0x1p-14
                           : expected[i].dtype() == kFloat64 ? 0x1p-1022
                                                             : 0x1p-126;
      for (int64_t j = 0, count = expected[i].numel().value(); j < count; ++j) {
        const Scalar a = actual[i].ElementAt(j), b = expected[i].ElementAt(j);
        const double allowed =
            ulps * EpsilonOf(expected[i].dtype()) * std::max(std::abs(b.ToDouble()), least);
        if (IsWithin(a, b, allowed)) continue;
        FAIL() << "element " << j << " of result " << i << " is " << a << ", not " << b;
      }
    }
  });
}

TEST(DTypesTest, EveryConversionIsExact) {
  const auto convert = [](const List& in) {
    List results;
    for (const DType dtype : kDTypes) {
      // Dense, strided, and one value for each row.
      results.insert(results.end(), {to(in[0], dtype), to(slice(in[0], 0, 0, 37, 2), dtype),
                                     where(in[1], to(unsqueeze(in[0], 1), dtype), false)});
    }
    return results;
  };
  for (const DType dtype : kDTypes) {
    SCOPED_TRACE(dtype);
    ExpectAgreement(convert, {Samples(dtype), ones({37, 20}, kBool)}, 0);
  }
}

TEST(DTypesTest, EveryPointwiseOpAgreesInEveryDType) {
  for (const Op* op : Op::All()) {
    if (!op->is_pointwise() || *op == prim::to) continue;
    for (const DType dtype : kDTypes) {
      SCOPED_TRACE(testing::Message() << op->name() << " " << dtype);
      const bool divides =
          !IsFloating(dtype) && (*op == prim::floor_divide || *op == prim::remainder);
      const auto apply = [&](const List& in) -> List {
        const Tensor x = unsqueeze(in[0], 1), y = divides ? where(in[0] == 0, true, in[0]) : in[0];
        if (op->params().size() == 1) return {Apply(*op, y)};
        if (*op == prim::where) return {Apply(*op, x > y, x, y)};
        return {Apply(*op, x, y), Apply(*op, y, Operand(3)), Apply(*op, Operand(-2), y)};
      };
      const List inputs = {Samples(dtype)};
      // Some ops refuse some dtypes.
      if (!Trace({.mode = TraceMode::kFake}, apply, inputs).ok()) continue;
      ExpectAgreement(apply, inputs, dtype == kFloat16 || dtype == kBFloat16 ? 1 : 7);
    }
  }
}

TEST(DTypesTest, OperandsOfAnyTwoDTypesArePromoted) {
  const auto mix = [](const List& in) {
    List results;
    for (const Tensor& y : in) {
      const Tensor x = unsqueeze(in[0], 1);
      results.insert(results.end(), {maximum(x, y), x < y, logical_or(x, y)});
    }
    return results;
  };
  for (const DType first : kDTypes) {
    SCOPED_TRACE(first);
    List inputs = {Samples(first)};
    for (const DType dtype : kDTypes) inputs.push_back(Samples(dtype));
    ExpectAgreement(mix, inputs, 0);
  }
}

TEST(DTypesTest, ANarrowValueIsRoundedBetweenTheCallsOfOneLoop) {
  for (const DType dtype : {kBool, kUInt8, kInt8, kInt16, kFloat16, kBFloat16}) {
    SCOPED_TRACE(dtype);
    const auto chain = [&](const List& in) -> List {
      const Tensor twice = in[0] * in[0] + in[0];
      return {to(twice + in[0], kFloat64), twice > in[0], to(to(in[1], dtype), kFloat32)};
    };
    const List inputs = {Samples(dtype), Samples(kFloat32)};
    ExpectAgreement(chain, inputs, 0, {"keep_f32"});
    EXPECT_EQ(KernelsOf(CompileList(chain, inputs), inputs), "simd:fused simd:fused");
  }
}

TEST(DTypesTest, ALoneFactorOfHalvesStaysAFloat) {
  const auto scale = [](const List& in) -> List {
    return {in[0] * 1e6, in[0] / 1e6, in[0] * in[1]};
  };
  ExpectAgreement(scale, {Samples(kFloat16), full({}, 1e-9)}, 0);
}

TEST(DTypesTest, ReductionsAgreeOverEveryChoiceOfDimensions) {
  const auto reduce = [](const List& in) {
    List results;
    for (const Dims& dims : {Dims{0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}, {}}) {
      for (const Op* op : {&prim::sum, &prim::amax, &prim::amin})
        results.push_back(Apply(*op, in[0], dims, dims.size() == 1));
    }
    results.push_back(in[0] == amax(in[0], -1, true));
    return results;
  };
  for (const DType dtype : kDTypes) {
    for (const Shape& shape : {Shape{3, 5, 37}, {2, 9, 2'500}}) {
      SCOPED_TRACE(testing::Message() << dtype << shape);
      const Tensor values = Random(shape);
      const List inputs = {IsFloating(dtype) ? to(values, dtype)
                                             : to(to(values * 1e18, kInt64) + (values > 0), dtype)};
      const List expected = OnReference(reduce, inputs);
      const Program program = TraceList(reduce, inputs);
      kernels::ForEachTarget([&] {
        const Executable executable =
            ValueOrThrow(Compile(program, {.threads = 3, .kernels = {"simd"}}));
        EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), expected,
                          ByteSize(dtype) == 2 ? EpsilonOf(dtype) : 16 * EpsilonOf(dtype)));
      });
    }
  }
}

TEST(DTypesTest, OnlyARealElementDividesByZero) {
  const auto divide = [](const List& in) -> List { return {floor_divide(in[0] + 1, in[1] * 2)}; };
  const List inputs = {arange(19), arange(19) + 1};
  const Executable executable = CompileList(divide, inputs);
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(divide, inputs)));
  EXPECT_THAT(KernelsOf(executable, inputs), Not(HasSubstr("reference")));
  EXPECT_THAT(executable.Run({arange(19), arange(19) - 4}).status().message(),
              testing::AllOf(HasSubstr("floor_divide"), HasSubstr("division of 5 by zero")));
}

}  // namespace
}  // namespace isotrace
