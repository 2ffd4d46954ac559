// The check behind ops that refuse bad data. As a kernel it cuts no stage.
#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/runtime/lower/rules.h"

namespace isotrace::runtime {
namespace {

class RequireKernel final : public kernels::Kernel {
 public:
  RequireKernel(int64_t count, std::string message) : count_(count), message_(std::move(message)) {}

  void Run(const kernels::RunContext& context) const override {
    const auto* condition = context.operand<const char>(0);
    if (std::count(condition, condition + count_, 0) > 0) Fail(message_);
    std::fill_n(context.operand<bool>(1), count_, true);
  }

  std::string name() const override { return "simd:require"; }

 private:
  int64_t count_;
  std::string message_;
};

Arrays LowerRequire(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  return lowering.EmitDense(
      call, std::make_unique<RequireKernel>(kernels::Product(lowering.SizesOf(call)),
                                            call.attr("message").string()));
}

ISOTRACE_EARLY const SimdRule kRequire({"iso::require", TakesAll, LowerRequire});

}  // namespace
}  // namespace isotrace::runtime
