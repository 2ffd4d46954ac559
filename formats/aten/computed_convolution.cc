#include "isotrace/formats/aten/computed_convolution.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// One value may serve every spatial dimension.
Shape PerDimension(const Call& c, std::string_view name, int64_t rank, int64_t least) {
  Shape values = c.shape(name, {least});
  if (values.size() == 1) values = Shape(rank, values[0]);
  const auto fits = [&](const SymInt& value) { return Expect(value >= least); };
  if (std::ssize(values) != rank || !std::ranges::all_of(values, fits))
    Fail(name, " cannot be ", values);
  return values;
}

// With zeros between the elements along `dim`, which end up `step` apart.
Tensor SpreadOut(const Tensor& x, int64_t dim, const SymInt& step) {
  if (step.Is(1)) return x;
  Shape shape = x.shape();
  shape.end()[dim] = (x.size(dim) - 1) * step + 1;
  return index_copy(zeros(shape, x.dtype()), dim, arange(x.size(dim)) * step, x);
}

// `convolve` takes an input, a weight and a constant number of groups.
Tensor InGroups(const Tensor& x, const Tensor& weight, const SymInt& groups,
                absl::FunctionRef<Tensor(const Tensor&, const Tensor&, int64_t)> convolve) {
  if (groups.is_constant()) return convolve(x, weight, groups.value());
  const int64_t channels = 1 - weight.dim();
  const auto split = [&](const Tensor& whole, int64_t dim) {
    return movedim(unflatten(whole, dim, {groups, -1}), dim - 1, 0);
  };
  using List = std::vector<Tensor>;
  const auto one_group = [&](const List& none, const List& pair) {
    return std::pair(none, convolve(pair[0], pair[1], 1));
  };
  const Tensor stacked =
      Scan(one_group, List(), List{split(x, channels), split(weight, -weight.dim())}).second;
  return flatten(movedim(stacked, 0, channels - 1), channels - 1, channels);
}

}  // namespace

Tensor ComputedConvolution(const Call& call, bool transposed) {
  Tensor x = call.tensor("input"), weight = call.tensor("weight");
  const int64_t rank = weight.dim() - 2;
  if (rank < 1 || x.dim() <= rank) Fail("it cannot convolve ", x.type(), " with ", weight.type());
  const std::string mode = call.is_string("padding") ? call.string("padding") : "";
  if (!mode.empty() && mode != "same" && mode != "valid") Fail("the padding cannot be ", mode);
  const Shape stride = PerDimension(call, "stride", rank, 1),
              dilation = PerDimension(call, "dilation", rank, 1),
              padding = mode.empty() ? PerDimension(call, "padding", rank, 0) : Shape(rank, 0),
              extra = PerDimension(call, "output_padding", rank, 0);

  // The op keeps the strides and dilations that are constant.
  Dims kept_stride(rank, 1), kept_dilation(rank, 1);
  Shape border;
  for (int64_t i = rank - 1; i >= 0; --i) {
    const int64_t dim = i - rank;
    const SymInt same = mode == "same" ? (weight.size(dim) - 1) * dilation[i] : 0;
    const SymInt before = transposed ? -padding[i] : padding[i] + same / 2;
    border.insert(border.end(), {before, before + (transposed ? extra[i] : same % 2)});
    if (dilation[i].is_constant()) {
      kept_dilation[i] = dilation[i].value();
    } else {
      weight = SpreadOut(weight, dim, dilation[i]);
    }
    if (stride[i].is_constant()) {
      kept_stride[i] = stride[i].value();
    } else if (transposed) {
      x = SpreadOut(x, dim, stride[i]);
    }
  }

  const auto convolve = [&](const Tensor& input, const Tensor& kernel, int64_t groups) {
    return convolution(input, kernel, {}, kept_stride, 0, kept_dilation, transposed, 0, groups);
  };
  Tensor y = InGroups(Wide(transposed ? x : constant_pad_nd(x, border)), Wide(weight),
                      call.size("groups", 1), convolve);
  if (transposed) y = constant_pad_nd(y, border);
  for (int64_t dim = -rank; dim < 0 && !transposed; ++dim) {
    const SymInt& step = stride[rank + dim];
    if (!step.is_constant()) y = index_select(y, dim, Steps(y.size(dim), step));
  }
  if (call.has("bias")) {
    Shape shape(rank + 1, 1);
    shape[0] = y.size(-rank - 1);
    y += reshape(call.tensor("bias"), shape);
  }
  return to(y, x.dtype());
}

}  // namespace isotrace::aten
