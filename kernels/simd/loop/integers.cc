#include "isotrace/kernels/simd/loop/integers.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string>

#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {
namespace {

// In is the type that the operands are read as.
template <typename In, typename Function>
class IntegerKernel final : public Kernel {
 public:
  IntegerKernel(const Layout& a, const Layout& b)
      : loop_{a.sizes, {a.strides, b.strides}},
        threads_(ThreadsFor(static_cast<double>(a.numel()))) {
    loop_.Simplify(1);
  }

  void Run(void* const* operands, std::byte* /*scratch*/) const override {
    const size_t outer = loop_.sizes.size() - 1;
    const int64_t columns = loop_.sizes.back();
    const int64_t a_step = loop_.strides[0].back();
    const int64_t b_step = loop_.strides[1].back();
    ParallelFor(threads_, Product(loop_.sizes) / columns, [&](int64_t row, int64_t end, int) {
      for (; row < end; ++row) {
        const auto locate = [&](size_t i) {
          return static_cast<const In*>(operands[i]) +
                 OffsetOf(row, loop_.sizes, loop_.strides[i], outer);
        };
        MapRow(locate(0), a_step, locate(1), b_step, static_cast<Out*>(operands[2]) + row * columns,
               columns);
      }
    });
  }

  std::string name() const override { return "simd:integers"; }

 private:
  using Out = decltype(Function()(In(), In()));

  static void MapRow(const In* a, int64_t a_step, const In* b, int64_t b_step, Out* out,
                     int64_t count) {
    for (int64_t i = 0; i < count; ++i) out[i] = Function()(a[i * a_step], b[i * b_step]);
  }

  LoopNest loop_;
  int threads_;
};

template <typename Function, typename In = int64_t>
KernelPtr Make(const Layout& a, const Layout& b) {
  return std::make_unique<IntegerKernel<In, Function>>(a, b);
}

struct Larger {
  int64_t operator()(int64_t a, int64_t b) const { return std::max(a, b); }
};

struct Smaller {
  int64_t operator()(int64_t a, int64_t b) const { return std::min(a, b); }
};

}  // namespace

KernelPtr PrepareIntegerOp(Opcode opcode, const Layout& a, const Layout& b) {
  switch (opcode) {
    case Opcode::kAdd:
      return Make<std::plus<>, uint64_t>(a, b);
    case Opcode::kSub:
      return Make<std::minus<>, uint64_t>(a, b);
    case Opcode::kMul:
      return Make<std::multiplies<>, uint64_t>(a, b);
    case Opcode::kMaximum:
      return Make<Larger>(a, b);
    case Opcode::kMinimum:
      return Make<Smaller>(a, b);
    case Opcode::kEq:
      return Make<std::equal_to<>>(a, b);
    case Opcode::kNe:
      return Make<std::not_equal_to<>>(a, b);
    case Opcode::kLt:
      return Make<std::less<>>(a, b);
    case Opcode::kLe:
      return Make<std::less_equal<>>(a, b);
    case Opcode::kGt:
      return Make<std::greater<>>(a, b);
    case Opcode::kGe:
      return Make<std::greater_equal<>>(a, b);
    default:
      return nullptr;
  }
}

}  // namespace isotrace::kernels
