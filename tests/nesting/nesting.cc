#include "isotrace/tests/nesting/nesting.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace isotrace::nesting {
namespace {

constexpr std::array kNames = {
    "tanh",    "sin",    "add",     "sub",    "mul",    "divide_by_size", "ones",
    "sum",     "amax",   "softmax", "cumsum", "matmul", "transpose",      "unsqueeze",
    "reshape", "expand", "slice",   "narrow", "cat",    "Trace",          "UnusedTrace",
    "Jit",     "Grad",   "Jvp",     "Vmap",   "Cond",   "Scan",           "While"};
static_assert(kNames.size() == static_cast<size_t>(Kind::kWhile) + 1);

// Names `count` new values.
std::string Define(size_t count, Value& next) {
  std::string text;
  for (size_t i = 0; i < count; ++i) absl::StrAppend(&text, "v", next++, " ");
  return text;
}

std::string ToString(const Size& size) {
  if (!size.of) return absl::StrCat("[", size.offset, "]");
  return absl::StrCat("[v", *size.of, ".size(", size.dim, ")/", size.divisor, "+", size.offset,
                      "]");
}

void Print(const Body& body, Value next, const std::string& indent, std::string& text) {
  absl::StrAppend(&text, indent, "given ", Define(body.parameters, next), "\n");
  for (const Step& step : body.steps) {
    const Value first = next;
    absl::StrAppend(&text, indent, Define(step.results, next), "= ",
                    kNames.at(static_cast<size_t>(step.kind)));
    for (const Value input : step.inputs) absl::StrAppend(&text, " v", input);
    for (const int64_t number : step.numbers) absl::StrAppend(&text, " ", number);
    for (const Size& size : step.sizes) absl::StrAppend(&text, " ", ToString(size));
    text += "\n";
    for (const Body& inner : step.bodies) Print(inner, first, indent + "    ", text);
  }
  absl::StrAppend(&text, indent, "return");
  for (const Value result : body.results) absl::StrAppend(&text, " v", result);
  text += "\n";
}

}  // namespace

std::string ToString(const Body& body) {
  std::string text;
  Print(body, 0, "", text);
  return text;
}

}  // namespace isotrace::nesting
