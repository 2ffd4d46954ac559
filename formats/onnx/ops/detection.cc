// Operators on boxes.
#include <tuple>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops/vision.h"

namespace isotrace::onnx {
namespace {

Result RoiAlign(const Call& c) {
  c.choice("mode", {"avg"});
  const bool aligned =
      c.version() >= 16 && c.choice("coordinate_transformation_mode",
                                    {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Tensor regions = cat({unsqueeze(to(c[2], c[1].dtype()), 1), c[1]}, 1);
  return roi_align(c[0], regions, c.real("spatial_scale", 1), c.integer("output_height", 1),
                   c.integer("output_width", 1), c.integer("sampling_ratio", 0), aligned);
}

// All images and classes take their next box at once, so there are as many steps as one keeps.
Result NonMaxSuppression(const Call& c) {
  const Tensor &scores = WithRank(c[1], 3), first = slice(WithRank(c[0], 3), 2, 0, 2),
               second = slice(c[0], 2, 2);
  const bool centred = c.flag("center_point_box");
  const Tensor low = unsqueeze(centred ? first - second / 2 : minimum(first, second), 1),
               high = unsqueeze(centred ? first + second / 2 : maximum(first, second), 1);
  const Tensor areas = prod(high - low, -1);
  const auto scalar = [&](size_t input, double otherwise) {
    return c.has_input(input) ? c.scalar(input) : Tensor::Number(otherwise);
  };
  const Tensor most = scalar(2, 0), threshold = scalar(3, 0);

  // The boxes that are still candidates, and for each kept one the step that chose it, from 1.
  using State = std::tuple<Tensor, Tensor, Tensor>;
  const auto goes_on = [&](const State& state) {
    return any(std::get<0>(state)) && std::get<2>(state) < most;
  };
  const auto step = [&](const State& state) {
    const auto& [open, ranks, count] = state;
    const Tensor best = argmax(where(open, scores, -kInfinity), 2, true),
                 chosen = open && best == arange(scores.size(2));
    const auto of_best = [&](const Tensor& corners) {
      return take_along_dim(corners, unsqueeze(best, 3), 2);
    };
    const Tensor shared = prod(relu(minimum(high, of_best(high)) - maximum(low, of_best(low))), -1);
    const Tensor overlaps = shared / (areas + take_along_dim(areas, best, 2) - shared) > threshold;
    return State(open && !chosen && !overlaps, where(chosen, count + 1, ranks), count + 1);
  };
  const Tensor ranks =
      std::get<1>(While(goes_on, step,
                        State(scores > scalar(4, -kInfinity), zeros(scores.shape(), DType::kInt64),
                              zeros({}, DType::kInt64))));
  const Tensor kept = nonzero(ranks);
  const std::vector<Tensor> columns = unbind(kept, 1);
  return index_select(kept, 0,
                      argsort((columns[0] * scores.size(1) + columns[1]) * (scores.size(2) + 1) +
                              index(ranks, columns)));
}

const Family kDetection = {
    {"NonMaxSuppression", NonMaxSuppression},
    {"RoiAlign", RoiAlign},
};

}  // namespace
}  // namespace isotrace::onnx
