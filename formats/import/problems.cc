#include "isotrace/formats/import/problems.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/error.h"

namespace isotrace::formats {

void Problems::AddUnsupported(std::string text, std::string_view place) {
  Uses& uses = unsupported_[std::move(text)];
  if (uses.count++ == 0) uses.first_place = formats::Printable(place);
}

void Problems::AddFault(absl::Status fault) {
  if (absl::IsResourceExhausted(fault) || absl::IsDeadlineExceeded(fault) ||
      absl::IsCancelled(fault)) {
    throw Error(std::move(fault));
  }
  if (unsupported_.empty()) fault_.Update(std::move(fault));
}

absl::Status Problems::status() const {
  if (unsupported_.empty()) return fault_;
  std::string message =
      absl::StrCat("the model needs ", unsupported_.size(), " unsupported ",
                   unsupported_.size() == 1 ? "op or feature:" : "ops or features:");
  for (const auto& [text, uses] : unsupported_) {
    absl::StrAppend(&message, "\n  ", uses.count, " x ", text);
    if (uses.first_place.empty()) continue;
    absl::StrAppend(&message, uses.count == 1 ? " (in " : " (first in ", uses.first_place, ")");
  }
  if (!fault_.ok()) absl::StrAppend(&message, "\nBesides, ", fault_.message());
  return absl::UnimplementedError(message);
}

}  // namespace isotrace::formats
