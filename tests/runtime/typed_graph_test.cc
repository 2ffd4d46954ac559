// Random programs over every dtype, axis and layout give exactly the reference kernels' results.
#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "gmock/gmock.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using enum DType;

constexpr std::array kDTypes = {kBool,  kUInt8,   kInt8,     kInt16,   kInt32,
                                kInt64, kFloat16, kBFloat16, kFloat32, kFloat64};
constexpr int64_t kMostElements = 60'000;

// Every value is a small whole number, so that no order of summing rounds differently.
class Builder {
 public:
  explicit Builder(uint32_t seed) : random_(seed) {}

  Tensor Input() {
    Shape shape(1 + Pick(4));
    do {
      for (SymInt& size : shape)
        size = std::array{1, 2, 3, 4, 5, 16, 19, 40, 130, 1100, 9000}[Pick(11)];
    } while (NumElements(shape) > kMostElements / 2);
    return Whole(shape, 6, AnyDType());
  }

  List Build(const Tensor& input) {
    List results;
    Tensor x = input;
    for (int steps = 2 + Pick(7); steps > 0; --steps) {
      x = Step(x);
      if (x.dim() == 0) x = unsqueeze(x, 0);
      if (Pick(5) == 0) results.push_back(x);
    }
    results.push_back(x);
    return results;
  }

 private:
  int Pick(int64_t count) { return static_cast<int>(random_() % count); }
  DType AnyDType() { return kDTypes[Pick(kDTypes.size())]; }

  Tensor Whole(const Shape& shape, const SymInt& below, DType dtype = kInt64) {
    std::vector<int64_t> values(NumElements(shape).value());
    for (int64_t& value : values) value = Pick(below.value());
    return to(Tensor::FromVector(values, shape), dtype);
  }

  static Tensor Small(const Tensor& x) { return x.dtype() == kBool ? x : remainder(x, 7); }

  // It broadcasts to `x`, and may lie transposed.
  Tensor Beside(const Tensor& x) {
    Shape shape = x.shape();
    for (SymInt& size : shape) size = Pick(3) == 0 ? 1 : size;
    const int dim = Pick(x.dim());
    std::swap(shape[dim], shape.back());
    return transpose(Whole(shape, 6, AnyDType()), dim, -1);
  }

  Dims AnyDims(const Tensor& x) {
    Dims dims;
    for (int64_t dim = 0; dim < x.dim(); ++dim) {
      if (Pick(2) == 0) dims.push_back(dim);
    }
    return dims.empty() ? Dims{Pick(x.dim())} : dims;
  }

  // In f32 a long sum of halves is still exact, and it is rounded once.
  Tensor Reduced(const Tensor& x, const Dims& dims, bool keepdim) {
    if (Pick(2) == 0) return Apply(Pick(2) == 0 ? prim::amax : prim::amin, x, dims, keepdim);
    return Small(sum(x.dtype() == kFloat16 ? to(x, kFloat32) : x, dims, keepdim));
  }

  Tensor Step(const Tensor& x) {
    const int64_t dim = Pick(x.dim());
    switch (Pick(6)) {
      case 0:
        return Pointwise(x);
      case 1:
        return Reduction(x, dim);
      case 2:
        return Movement(x, dim);
      case 3:
        return Indexing(x, dim);
      case 4:
        return Along(x, dim);
      default:
        return to(x, AnyDType());
    }
  }

  Tensor Pointwise(const Tensor& x) {
    const Tensor y = Beside(x);
    switch (Pick(4)) {
      case 0:
        return Small(x * y + x);
      case 1:
        return where(x > y, x, y);
      case 2:
        return floor_divide(x + 3, y + 1);
      default:
        return Small(x + arange(x.size(-1)));
    }
  }

  Tensor Reduction(const Tensor& x, int64_t dim) {
    const Dims dims = AnyDims(x);
    switch (Pick(4)) {
      case 0:
        return Reduced(x, dims, Pick(2) == 0);
      case 1:
        return Small(argmax(x, dim, Pick(2) == 0));
      default:
        const Tensor y = Small(x + Reduced(x, dims, true));
        return maximum(y, Reduced(y, Pick(3) == 0 ? AnyDims(x) : dims, true));
    }
  }

  Tensor Movement(const Tensor& x, int64_t dim) {
    const int64_t size = x.size(dim).value();
    const bool may_grow = x.numel().value() <= kMostElements / 3 && x.dim() < 5;
    switch (Pick(may_grow ? 7 : 4)) {
      case 0:
        return transpose(x, dim, Pick(x.dim()));
      case 1:
        return slice(x, dim, Pick(std::min<int64_t>(size, 3)), {}, 1 + Pick(4));
      case 2:
        return flip(x, AnyDims(x));
      case 3:
        return roll(x, {Pick(size)}, {dim});
      case 4:
        return cat({x, flip(x, dim)}, dim);
      case 5:
        return stack({x, to(x == 1, x.dtype())}, Pick(x.dim() + 1));
      default:
        return unfold(x, dim, 1 + Pick(std::min<int64_t>(size, 3)), 1 + Pick(2));
    }
  }

  Tensor Indexing(const Tensor& x, int64_t dim) {
    const SymInt size = x.size(dim);
    const Tensor each = Whole(x.shape(), size), rows = Whole({size}, size);
    switch (Pick(7)) {
      case 0:
        return gather(x, dim, each);
      case 1:
        return index_select(x, dim, rows);
      case 2:
        return Small(index_add(x, dim, rows, flip(x, dim)));
      case 3:
        return Small(scatter_add(zeros_like(x), dim, each, x));
      case 4:
        return Apply(prim::scatter, x, dim, each, flip(x, dim));
      case 5:
        return Apply(prim::index_copy, x, dim, rows, x);
      default:
        return Apply(prim::scatter_combine, x, dim, each, flip(x, dim), "amax");
    }
  }

  Tensor Along(const Tensor& x, int64_t dim) {
    switch (Pick(5)) {
      case 0:
        return Small(cumsum(x.dtype() == kFloat16 ? to(x, kFloat32) : x, dim));
      case 1:
        return Small(sort(x, dim, Pick(2) == 0).second);
      case 2:
        return topk(x, 1 + Pick(std::min<int64_t>(x.size(dim).value(), 20)), dim).first;
      case 3:
        return Small(cummax(x, dim).second);
      default:
        const Tensor y = x.dtype() == kBool || x.dtype() == kFloat16 ? to(x, kInt32) : x;
        const int64_t columns = 1 + Pick(std::min<int64_t>(x.size(-1).value(), 40));
        return Small(matmul(y, Whole({x.size(-1), columns}, 3, y.dtype())));
    }
  }

  std::mt19937 random_;
};

TEST(TypedGraphTest, AgreesExactlyOnEachInstructionSetWithNoReferenceKernel) {
  for (uint32_t seed = 0; seed < 400; ++seed) {
    const List inputs = {Builder(seed).Input()};
    const Program program =
        TraceList([&](const List& in) { return Builder(~seed).Build(in[0]); }, inputs);
    const List expected = OnReference([&](const List& in) { return program.Call(in); }, inputs);
    kernels::ForEachTarget([&] {
      const Executable executable =
          ValueOrThrow(Compile(program, {.threads = 1 + static_cast<int>(seed % 3)}));
      EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), expected, 0)) << "seed " << seed << "\n"
                                                                      << executable;
      EXPECT_THAT(KernelsOf(executable, inputs), Not(testing::HasSubstr("reference")))
          << "seed " << seed;
    });
    ASSERT_FALSE(HasFailure());
  }
}

}  // namespace
}  // namespace isotrace
