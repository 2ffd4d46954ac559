#include "isotrace/formats/aten/out_forms.h"

#include <utility>

#include "absl/strings/strip.h"

namespace isotrace::aten {
namespace {

// Those whose names follow no rule.
constexpr std::pair<std::string_view, std::string_view> kIrregular[] = {
    {"sum.IntList_out", "sum"},
};

}  // namespace

std::optional<std::string> WithoutOuts(std::string_view name) {
  for (const auto& [out, plain] : kIrregular) {
    if (name == out) return std::string(plain);
  }
  for (const std::string_view suffix : {".out", "_out", ".grad_input"}) {
    if (absl::ConsumeSuffix(&name, suffix)) return std::string(name);
  }
  return std::nullopt;
}

}  // namespace isotrace::aten
