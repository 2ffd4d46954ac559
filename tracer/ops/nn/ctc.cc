#include <utility>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using internal::Checked;

// The logarithm of no chance. Unlike -inf, it has a difference from itself, and so a derivative.
constexpr double kNever = -1e30;

// As rows. A target longer than the input has no chance, so no more of it is needed.
Tensor PaddedTargets(const Tensor& targets, const Tensor& lengths, const SymInt& time) {
  if (targets.dim() == 2) return targets;
  const Tensor places =
      unsqueeze(cumsum(lengths, 0) - lengths, 1) + arange(sym_min(targets.size(0), time + 1));
  return nn::Pick(targets, 0, minimum(places, targets.size(0) - 1));
}

// The forward algorithm, over the labels with a blank around each.
Tensor CtcLoss(const Tensor& given, const Tensor& targets, const Tensor& input_lengths,
               const Tensor& target_lengths, int64_t blank) {
  if (given.dim() != 3 || targets.dim() < 1 || targets.dim() > 2)
    Fail("it needs [time, batch, classes], and targets of 1 or 2 dimensions");
  const SymInt time = given.size(0), batch = given.size(1);
  for (const Tensor& x : {input_lengths, target_lengths})
    ExpectEqual(x.shape(), {batch}, "the shapes of the lengths and the batch");
  Tensor frames = to(input_lengths, DType::kInt64), lengths = to(target_lengths, DType::kInt64);
  frames =
      Checked(frames, frames >= 0 && frames <= time, "an input length of ctc_loss is out of range");
  lengths = Checked(
      lengths, lengths >= 0 && (targets.dim() == 2 ? lengths : sum(lengths)) <= targets.size(-1),
      "a target length of ctc_loss is out of range");
  const Tensor rows = PaddedTargets(to(targets, DType::kInt64), lengths, time),
               ends = unsqueeze(lengths * 2, 1);
  const Tensor states = arange(rows.size(1) * 2 + 1);
  const Tensor spread = index_select(constant_pad_nd(rows, {0, 1}), 1, floor_divide(states, 2));
  const Tensor labels = where(states % 2 == 1 && states < ends, spread, blank);
  const Tensor may_skip = states >= 2 && labels != index_select(labels, 1, relu(states - 2));

  const Tensor x = nn::Widen(given);
  const Tensor scores = clamp(gather(x, 2, expand(labels, {time, batch, states.size(0)})), kNever);
  const auto step = [&](const Tensor& before, const std::pair<Tensor, Tensor>& frame) {
    const auto from = [&](int64_t back, const Tensor& allowed) {
      return where(allowed, index_select(before, 1, relu(states - back)), kNever);
    };
    const Tensor after =
        logsumexp(stack({before, from(1, states >= 1), from(2, may_skip)}), 0) + frame.first;
    return std::pair(where(unsqueeze(frame.second < frames, 1), clamp(after, kNever), before),
                     std::vector<Tensor>());
  };
  const Tensor start = where(states == 0, zeros(labels.shape(), x.dtype()), kNever);
  const Tensor last = Scan(step, start, std::pair(scores, arange(time))).first;
  const Tensor loss = -logsumexp(where(states == ends || states == ends - 1, last, kNever), 1);
  return to(where(loss > -kNever / 2, nn::kInfinity, loss), given.dtype());
}

ISOTRACE_EARLY const CompositeOp kCtcLoss(
    "iso::ctc_loss(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, "
    "int "
    "blank)",
    CtcLoss);

}  // namespace

Tensor ctc_loss(const Operand& log_probabilities, const Operand& targets,
                const Operand& input_lengths, const Operand& target_lengths, int64_t blank) {
  return Apply(kCtcLoss, log_probabilities, targets, input_lengths, target_lengths, blank);
}

}  // namespace isotrace
