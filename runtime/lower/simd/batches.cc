// Linear algebra and the special functions. What has no vector kernel still uses every thread.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/kernels.h"
#include "isotrace/kernels/simd/linalg/linalg.h"
#include "isotrace/kernels/threading/task_kernel.h"
#include "isotrace/runtime/lower/rules.h"

namespace isotrace::runtime {
namespace {

using kernels::Elimination;

// Shares out a batch, whose members have `cycles` of work for the plain kernel. The arrays start
// with its `rank` dimensions.
Arrays InParallel(Lowering& lowering, const Node& call, const Arrays& inputs, int64_t rank,
                  double cycles) {
  Arrays results = lowering.DenseResults(call);
  const Extents& sizes = inputs[0].sizes();
  const int64_t count = kernels::Product({sizes.begin(), sizes.begin() + rank});
  const auto at_once = static_cast<int64_t>(1e4 / cycles) + 1;
  std::vector<Buffer> members;
  for (const Arrays* arrays : {&inputs, &std::as_const(results)}) {
    for (const Array& array : *arrays) {
      members.push_back({array.dtype, {1}});
      members.back().sizes.insert(members.back().sizes.end(), array.sizes().begin() + rank,
                                  array.sizes().end());
    }
  }
  const Op& op = call.op();
  const auto run = [=, &op, kernel = reference::FindKernel(op), attrs = lowering.AttrsOf(call),
                    split = inputs.size()](const kernels::RunContext& context, int64_t task) {
    absl::InlinedVector<Buffer, 4> parts(members.begin(), members.end());
    for (size_t i = 0; i < parts.size(); ++i) {
      parts[i].data = context.operand<char>(i) + task * at_once * parts[i].bytes();
      parts[i].sizes[0] = std::min(at_once, count - task * at_once);
    }
    const absl::Span<const Buffer> all = parts;
    kernel({op, all.first(split), attrs, all.subspan(split), parts.back().dtype});
  };
  const kernels::Tasks tasks = {kernels::CeilDiv(count, at_once),
                                cycles * static_cast<double>(at_once), 0, run};
  lowering.plan().Emit(
      kernels::PrepareTasks("simd:each:" + op.name().substr(op.name().rfind(':') + 1), tasks,
                            lowering.threads()),
      inputs, results);
  return results;
}

Arrays LowerSpecial(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Extents sizes = lowering.SizesOf(call);
  Arrays inputs;
  for (const Node* input : call.inputs()) {
    const Array array = lowering.ArrayOf(*input);
    inputs.push_back(lowering.plan().RowMajor(array.With(array.layout.BroadcastTo(sizes))));
  }
  return InParallel(lowering, call, inputs, std::ssize(sizes), 100);
}

Arrays LowerMatrices(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Extents sizes = lowering.SizesOf(*call.input(0));
  const int64_t rows = sizes.end()[-2], columns = sizes.back();
  const kernels::Matrices a = {call.input(0)->type().dtype(),
                               kernels::Product(sizes) / (rows * columns), rows, columns};
  const auto flag = [&](std::string_view name) { return call.attr(name).boolean(); };
  const auto eliminate = [&](Elimination::Kind kind, bool unit = false) {
    const int64_t sides = call.inputs().size() == 2 ? lowering.SizesOf(*call.input(1)).back() : 0;
    return lowering.EmitDense(
        call, kernels::PrepareElimination({kind, a, sides, unit}, lowering.threads()));
  };
  using enum Elimination::Kind;
  if (!IsComplex(a.dtype)) {
    if (call.Calls(prim::cholesky)) return eliminate(kCholesky);
    if (call.Calls(prim::lu)) return eliminate(kLu);
    if (call.Calls(prim::solve)) return eliminate(kSolve);
    if (call.Calls(prim::triangular_solve))
      return eliminate(flag("upper") ? kUpperSolve : kLowerSolve, flag("unit"));
    if (call.Calls(prim::svd))
      return lowering.EmitDense(
          call, kernels::PrepareSvd({a, flag("vectors"), flag("vectors") && flag("full")},
                                    lowering.threads()));
  }
  const double products =
      static_cast<double>(rows * columns) * static_cast<double>(std::min(rows, columns));
  return InParallel(lowering, call, lowering.DenseInputs(call), std::ssize(sizes) - 2,
                    2000 + 4 * products);
}

ISOTRACE_EARLY const SimdRule kBatchRules[] = {
    SimdRule({"iso::special", TakesAll, LowerSpecial}),
    SimdRule({"iso::cholesky", TakesAll, LowerMatrices}),
    SimdRule({"iso::lu", TakesAll, LowerMatrices}),
    SimdRule({"iso::solve", TakesAll, LowerMatrices}),
    SimdRule({"iso::triangular_solve", TakesAll, LowerMatrices}),
    SimdRule({"iso::qr", TakesAll, LowerMatrices}),
    SimdRule({"iso::geqrf", TakesAll, LowerMatrices}),
    SimdRule({"iso::eigh", TakesAll, LowerMatrices}),
    SimdRule({"iso::eig", TakesAll, LowerMatrices}),
    SimdRule({"iso::svd", TakesAll, LowerMatrices}),
};

}  // namespace
}  // namespace isotrace::runtime
