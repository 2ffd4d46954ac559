#include "isotrace/tests/nesting/check.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "isotrace/runtime/compile.h"
#include "isotrace/runtime/jit.h"
#include "isotrace/tests/nesting/generator.h"
#include "isotrace/tests/nesting/oracle.h"
#include "isotrace/tests/nesting/subject.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::nesting {
namespace {

using List = std::vector<Tensor>;

// Values in [-1, 1).
Tensor Draw(const Shape& shape, DType dtype, std::mt19937_64& random) {
  std::vector<double> values(NumElements(shape).value());
  for (double& value : values) value = static_cast<double>(random() >> 40) * 0x1p-23 - 1;
  return to(Tensor::FromVector(values, shape), dtype);
}

// Arguments, and what they should give. Where rounding alone could give something else, the trial
// is unstable, and only the result's type is checked.
class Trial {
 public:
  Trial(const Body& body, const std::vector<Shape>& shapes, DType dtype, std::mt19937_64& random)
      : body_(body), dtype_(dtype), precision_(dtype == DType::kFloat32 ? 1e-4 : 1e-11) {
    for (int tries = 0; tries == 0 || (tries < 3 && expected_.unstable); ++tries) {
      arguments_.clear();
      for (const Shape& shape : shapes) arguments_.push_back(Draw(shape, dtype, random));
      expected_ = Predict(body, arguments_);
    }
  }

  const List& arguments() const { return arguments_; }
  bool unstable() const { return expected_.unstable; }

  void Check(const List& results) {
    const Tensor &actual = results.at(0), &expected = expected_.results.at(0);
    if (!actual.type().Is(Type(dtype_, expected.shape())))
      Fail("the result is ", actual.type(), ", but should have the shape ", expected.shape());
    if (unstable() || IsExpected(actual)) return;
    // A loop can be chaotic, which shows as the oracle disagreeing with itself after a nudge.
    List nudged;
    for (const Tensor& x : arguments_) nudged.push_back(to(x, DType::kFloat64) + precision_ / 100);
    expected_.unstable = !IsExpected(Predict(body_, nudged).results.at(0));
    if (!unstable()) Fail("wrong values:\n", actual, "\nfor\n", expected);
  }

 private:
  bool IsExpected(const Tensor& actual) const {
    for (int64_t i = 0; i < actual.numel().value(); ++i) {
      const double error =
          actual.ElementAt(i).ToDouble() - expected_.results[0].ElementAt(i).ToDouble();
      if (std::isnan(error) || std::abs(error) > precision_ * (1 + expected_.largest)) return false;
    }
    return true;
  }

  const Body& body_;
  DType dtype_;
  double precision_;
  List arguments_;
  Expectation expected_;
};

// Throws at the first fault, which `stage` then places.
void CheckCase(const Case& drawn, uint64_t seed, std::string& stage, Tally& tally) {
  stage = "oracle";
  std::mt19937_64 random(seed);
  // Only f32 has the fast kernels, and only f64 shows a small error.
  const DType dtype = seed % 4 == 0 ? DType::kFloat64 : DType::kFloat32;
  std::vector<Trial> trials;
  trials.reserve(drawn.runs.size());
  for (const std::vector<Shape>& shapes : drawn.runs)
    trials.emplace_back(drawn.body, shapes, dtype, random);
  const List& example = trials[0].arguments();
  const Function<Tensor> plain = AsFunction(drawn.body, UnusedTraces::kLeaveOut),
                         busy = AsFunction(drawn.body, UnusedTraces::kMake);

  stage = "eager";
  trials[0].Check(busy(example));

  stage = "trace";
  const Program program = ValueOrThrow(Trace({.mode = TraceMode::kSymbolic}, plain, example));
  const std::string text = program.ToString();
  if (ToString(drawn.body).find("UnusedTrace") != std::string::npos) {
    const Program marked = ValueOrThrow(Trace({.mode = TraceMode::kSymbolic}, busy, example));
    if (marked.ToString() != text) Fail("an inner trace left a mark:\n", marked, "on\n", text);
  }

  stage = "parse";
  const Program parsed = ValueOrThrow(Program::Parse(text, program.captures()));
  if (parsed.ToString() != text) Fail("the text changed:\n", parsed, "from\n", text);

  stage = "compile";
  const Executable executable = ValueOrThrow(Compile(program));
  bool refused = false;
  const auto check = [&](size_t i, const absl::StatusOr<List>& results) {
    if (i > 0 && drawn.ambiguous && absl::IsFailedPrecondition(results.status())) {
      refused = true;
    } else {
      trials[i].Check(ValueOrThrow(results));
    }
  };
  for (size_t i = 0; i < trials.size(); ++i) {
    stage = absl::StrCat("run ", i);
    check(i, executable.Run(trials[i].arguments()));
    stage = absl::StrCat("call ", i);
    if (i == seed / 4 % trials.size())
      check(i, Catch([&] { return parsed.Call(trials[i].arguments()); }));
  }

  // Jit must take any sizes. It makes dynamic only those that have changed.
  const auto jitted = Jit(plain);
  for (size_t i = 0; i < trials.size() && (refused || seed % 5 == 0); ++i) {
    stage = absl::StrCat("jit ", i);
    trials[i].Check(jitted(trials[i].arguments()));
  }
  tally.refused += refused ? 1 : 0;
  tally.runs += std::ssize(trials);
  tally.unstable += std::ranges::count_if(trials, &Trial::unstable);
}

std::string Describe(const Case& drawn) {
  std::string text = ToString(drawn.body);
  for (const std::vector<Shape>& shapes : drawn.runs) {
    text += "at";
    for (const Shape& shape : shapes) absl::StrAppend(&text, " ", Type(DType::kFloat32, shape));
    text += "\n";
  }
  return text;
}

}  // namespace

std::string FindFault(uint64_t seed, Tally& tally) {
  const Case drawn = Generate(seed);
  std::string stage;
  const absl::Status status = Catch([&] { CheckCase(drawn, seed, stage, tally); });
  if (status.ok()) return "";
  return absl::StrCat("nesting ", seed, ", ", stage, ": ", status.message(), "\n", Describe(drawn));
}

}  // namespace isotrace::nesting
