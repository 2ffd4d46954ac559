// If, Loop and Scan, as ours.
#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/shape_env.h"
#include "isotrace/tracer/control_flow.h"

namespace isotrace::onnx {
namespace {

using Values = std::vector<Value>;
using List = std::vector<Tensor>;

// From `first`, and at most `count`.
List TensorsOf(const Values& values, size_t first = 0, size_t count = SIZE_MAX) {
  if (first > values.size()) Fail("its body has too few outputs");
  List tensors;
  for (size_t i = first; i < values.size() && i - first < count; ++i) {
    if (values[i].kind != Value::Kind::kTensor)
      Refuse("a sequence or an optional whose structure depends on the inputs", "use tensors");
    tensors.push_back(values[i].tensor);
  }
  return tensors;
}

Values Joined(const List& a, const List& b) {
  Values values(a.begin(), a.end());
  values.insert(values.end(), b.begin(), b.end());
  return values;
}

// Sizes that are not the same expression may still be equal, which then becomes a guard.
List Like(List tensors, const List& examples, std::string_view what) {
  if (tensors.size() != examples.size()) Fail("there are different numbers of ", what);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto equal = [](const SymInt& a, const SymInt& b) { return Expect(a == b); };
    if (tensors[i].dtype() != examples[i].dtype() ||
        !std::ranges::equal(tensors[i].shape(), examples[i].shape(), equal)) {
      Refuse(absl::StrCat(what, " of different types, ", examples[i].type(), " and ",
                          tensors[i].type()),
             "pad them to one shape");
    }
    tensors[i] = ReshapeTo(tensors[i], examples[i].shape());
  }
  return tensors;
}

struct DrawFinder final : FunctionMode {
  Tensors Handle(const OpCall& call) override {
    found = found || call.op.draws();
    return Dispatch(call);
  }
  bool found = false;
};

// A Cond needs one shape for both branches. So a first one finds the sizes, and a second gives the
// results at those.
Result IfOfVaryingSizes(const Call& c, const Types& first, const Types& second) {
  std::vector<std::pair<size_t, int64_t>> varying;
  for (size_t i = 0; i < first.size(); ++i) {
    for (int64_t dim = 0; dim < first[i].rank(); ++dim) {
      if (!first[i].size(dim).Is(second[i].size(dim))) varying.emplace_back(i, dim);
    }
  }
  DrawFinder draws;
  const auto choose = [&](const auto& finish) {
    const auto branch = [&](const char* name) {
      const ModeScope scope(draws);
      return finish(TensorsOf(c.Run(name, {})));
    };
    return Cond(
        reshape(c[0], {}), [&] { return branch("then_branch"); },
        [&] { return branch("else_branch"); });
  };
  const Tensor sizes = choose([&](const List& results) {
    List each;
    for (const auto& [i, dim] : varying) each.push_back(full({}, results[i].size(dim)));
    return stack(each);
  });
  if (draws.found)
    Refuse("random numbers in branches that differ in shape", "pad them to one shape");
  const Shape chosen = c.known().Sizes(sizes, {0});
  return choose([&](List results) {
    for (size_t k = 0; k < varying.size(); ++k) {
      const auto [i, dim] = varying[k];
      results[i] = index_select(results[i], dim, arange(chosen[k]));
    }
    return results;
  });
}

bool AreEqualOnExamples(const Type& a, const Type& b) {
  return std::ranges::equal(a.shape(), b.shape(), [](const SymInt& x, const SymInt& y) {
    return ShapeEnv::Current()->OnExamples(x == y).value_or(false);
  });
}

Result If(const Call& c) {
  c.Ignore({"then_branch", "else_branch"});
  const auto branch = [&](bool taken) { return c.Run(taken ? "then_branch" : "else_branch", {}); };
  const std::optional<Shape> condition = c.known().FindSizes(reshape(c[0], {}));
  if (condition && condition->front().is_constant()) return branch(!condition->front().Is(0));
  std::vector<Types> types;
  const auto traced = [&](bool taken) {
    return [&, taken] {
      const List results = TensorsOf(branch(taken));
      Types& own = types.emplace_back();
      for (const Tensor& result : results) own.push_back(result.type());
      // Cond would guard that they are equal, which suits only sizes that differ in name alone.
      if (types.size() == 2 && !std::ranges::equal(types[0], own, AreEqualOnExamples))
        Fail("the branches differ in their results");
      return results;
    };
  };
  const absl::StatusOr<List> results =
      Catch([&] { return Cond(reshape(c[0], {}), traced(true), traced(false)); });
  if (results.ok() || types.size() != 2 || std::ranges::equal(types[0], types[1], &Type::Is))
    return ValueOrThrow(results);
  // Exporters write `squeeze` so, with a branch for a size of 1. The other one is kept, under a
  // guard.
  if (condition) return branch(condition->front() != 0);
  const auto is_alike = [](const Type& a, const Type& b) {
    return a.rank() == b.rank() && a.dtype() == b.dtype();
  };
  if (!std::ranges::equal(types[0], types[1], is_alike))
    Refuse("branches whose results differ in rank or type",
           "export each branch as a model of its own");
  return IfOfVaryingSizes(c, types[0], types[1]);
}

Result ScanOf(const Call& c) {
  if (c.version() < 9) Refuse("the batches of opset 8", "convert the model to opset 9");
  const int64_t scanned = c.integer("num_scan_inputs"), carried = std::ssize(c.values()) - scanned;
  if (scanned < 1 || carried < 0) Fail("num_scan_inputs is ", scanned);
  const int64_t stacked = std::ssize(c.graph("body").outputs) - carried;
  const Dims in_axes = c.integers("scan_input_axes", scanned, 0),
             in_reversed = c.integers("scan_input_directions", scanned, 0),
             out_axes = c.integers("scan_output_axes", stacked, 0),
             out_reversed = c.integers("scan_output_directions", stacked, 0);
  List rows = c.tensors(carried);
  for (int64_t i = 0; i < scanned; ++i)
    rows[i] = movedim(in_reversed[i] != 0 ? flip(rows[i], in_axes[i]) : rows[i], in_axes[i], 0);
  const auto step = [&](const List& state, const List& row) {
    const Values outputs = c.Run("body", Joined(state, row));
    return std::pair(Like(TensorsOf(outputs, 0, carried), state, "carried values"),
                     TensorsOf(outputs, carried));
  };
  auto [last, each] = Scan(step, TensorsOf(c.values(), 0, carried), rows);
  for (int64_t i = 0; i < stacked; ++i)
    each[i] = movedim(out_reversed[i] != 0 ? flip(each[i], 0) : each[i], 0, out_axes[i]);
  return Joined(last, each);
}

class Loop {
 public:
  explicit Loop(const Call& c) : c_(c), carried_(std::max<size_t>(c.values().size(), 2) - 2) {
    if (c.graph("body").outputs.size() < 1 + carried_) Fail("its body has too few outputs");
  }

  Result Run() const {
    const bool has_sequences = std::ranges::any_of(
        Carried(), [](const Value& value) { return value.kind != Value::Kind::kTensor; });
    // Values that change their shape or their structure need each step written out.
    if (std::optional<Result> unrolled = has_sequences ? Unrolled() : std::nullopt)
      return *std::move(unrolled);
    const absl::StatusOr<Result> rolled = Catch([&] { return Rolled(); });
    if (std::optional<Result> unrolled = rolled.ok() || has_sequences ? std::nullopt : Unrolled())
      return *std::move(unrolled);
    return ValueOrThrow(rolled);
  }

 private:
  struct MayStop {};
  // A sequence that starts empty and grows is not carried: what each step appends is among its
  // rows.
  struct Outcome {
    Tensor condition;
    List state, rows;
  };

  Values Carried() const {
    return {c_.values().end() - static_cast<ptrdiff_t>(carried_), c_.values().end()};
  }
  static bool Grows(const Value& first) {
    return first.kind == Value::Kind::kSequence && first.elements.empty();
  }
  bool IsTrue(const Tensor& condition) const {
    return condition.defined() && c_.known().FindIntegers(condition) == Dims{1};
  }

  List First() const {
    Values values = Carried();
    std::erase_if(values, Grows);
    return TensorsOf(values);
  }

  Values Step(const Tensor& count, Values state) const {
    state.insert(state.begin(), {count, full(c_.has_input(1) ? c_[1].shape() : Shape(), true)});
    return c_.Run("body", std::move(state));
  }

  Outcome RolledStep(const Tensor& count, const List& state) const {
    Values inputs = Carried();
    auto next = state.begin();
    for (Value& input : inputs) {
      if (Grows(input)) {
        input.kind = Value::Kind::kGrowing;
      } else {
        input = *next++;
      }
    }
    const Values outputs = Step(count, inputs);
    Outcome outcome = {TensorsOf(outputs, 0, 1)[0], {}, TensorsOf(outputs, 1 + carried_)};
    for (size_t i = 0; i < carried_; ++i) {
      const Value& output = outputs[1 + i];
      const bool grows = inputs[i].kind == Value::Kind::kGrowing &&
                         output.kind == Value::Kind::kGrowing && !output.elements.empty();
      (grows ? outcome.rows : outcome.state)
          .push_back(grows ? stack(output.elements) : TensorsOf({output})[0]);
    }
    outcome.state = Like(outcome.state, state, "carried values");
    return outcome;
  }

  // Unless the count is `exact`, this throws MayStop for a body that might end the loop sooner.
  Result Counted(const SymInt& count, bool exact) const {
    const auto step = [&](const List& state, const Tensor& number) {
      const Outcome outcome = RolledStep(number, state);
      if (!exact && !IsTrue(outcome.condition)) throw MayStop();
      return std::pair(outcome.state, outcome.rows);
    };
    const auto [last, rows] = Scan(step, First(), arange(count));
    const auto appended = rows.end() - static_cast<ptrdiff_t>(carried_ - last.size());
    Result results = Carried();
    auto next_last = last.begin(), next_appended = appended;
    for (Value& result : results) {
      const bool grows = Grows(result);
      result = grows ? flatten(*next_appended++, 0, 1) : *next_last++;
      if (grows) result.kind = Value::Kind::kGrowing;
    }
    results.insert(results.end(), rows.begin(), appended);
    return results;
  }

  Result Rolled() const {
    if (c_.has_input(0) && (!c_.has_input(1) || IsTrue(c_[1]))) {
      try {
        return Counted(c_.known().Sizes(maximum(c_[0], 0)).at(0), !c_.has_input(1));
      } catch (const MayStop&) {
        // A While can.
      }
    }
    using State = std::tuple<Tensor, Tensor, List>;
    const auto goes_on = [&](const State& state) {
      return c_.has_input(0) ? std::get<1>(state) && std::get<0>(state) < c_.scalar(0)
                             : std::get<1>(state);
    };
    DrawFinder draws;
    bool has_rows = false;
    const auto step = [&](const State& state) {
      const ModeScope scope(draws);
      const Outcome outcome = RolledStep(std::get<0>(state), std::get<2>(state));
      has_rows = !outcome.rows.empty();
      return State(std::get<0>(state) + 1, reshape(outcome.condition, {}), outcome.state);
    };
    const auto [count, condition, last] =
        While(goes_on, step,
              State(zeros({}, DType::kInt64), c_.has_input(1) ? reshape(c_[1], {}) : full({}, true),
                    First()));
    if (!has_rows) return last;
    // Rows need their number beforehand, so the loop runs a second time.
    if (draws.found)
      Refuse("random numbers, scan outputs and a condition", "give it a trip count alone");
    return Counted(item(count, {}), true);
  }

  // Nothing unless the trip count and each condition are known.
  std::optional<Result> Unrolled() const {
    const std::optional<Dims> most =
        c_.has_input(0) ? c_.known().FindIntegers(c_[0]) : Dims{INT64_MAX};
    if (!most || most->size() != 1) return std::nullopt;
    Values state = Carried();
    std::vector<List> rows(c_.graph("body").outputs.size() - 1 - carried_);
    Value condition = c_.has_input(1) ? c_[1] : full({}, true);
    for (int64_t count = 0; count < most->front(); ++count) {
      limits::kPieces.Check(count);
      if (!condition.tensor.defined() || !c_.known().FindIntegers(condition.tensor))
        return std::nullopt;
      if (!IsTrue(condition.tensor)) break;
      const Values outputs = Step(full({}, count), state);
      if (c_.has_input(1) || !c_.has_input(0)) condition = outputs[0];
      std::copy_n(outputs.begin() + 1, carried_, state.begin());
      for (size_t i = 0; i < rows.size(); ++i)
        rows[i].push_back(TensorsOf(outputs, 1 + carried_ + i, 1)[0]);
    }
    for (const List& each : rows) state.emplace_back(stack(each));
    return state;
  }

  const Call& c_;
  size_t carried_;
};

const Family kControlFlow = {
    {"If", If},
    {"Loop", [](const Call& c) -> Result { return Loop(c).Run(); }},
    {"Scan", ScanOf},
};

}  // namespace
}  // namespace isotrace::onnx
