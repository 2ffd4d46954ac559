#include "isotrace/formats/pt2/alias.h"

#include <algorithm>

#include "isotrace/formats/aten/call.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"

namespace isotrace::pt2 {

Alias::Alias(Tensor value, const formats::Json* meta, Alias& base, View view)
    : value_(std::move(value)),
      meta_(meta),
      root_(base.root_),
      base_(&base),
      view_(std::move(view)),
      signs_{base.signs_.conjugated != view_.flips.conjugated,
             base.signs_.negated != view_.flips.negated},
      version_(root_->version_) {}

std::vector<Alias*> Alias::Chain() {
  std::vector<Alias*> chain;
  for (Alias* alias = this; alias != root_; alias = alias->base_) chain.push_back(alias);
  std::ranges::reverse(chain);
  return chain;
}

const Tensor& Alias::Read() {
  if (version_ == root_->version_) return value_;
  for (Alias* alias : Chain()) {
    if (alias->version_ == root_->version_) continue;
    alias->value_ = alias->view_.apply(alias->base_->value_);
    alias->version_ = root_->version_;
  }
  return value_;
}

Tensor Alias::Scattered(absl::Span<Alias* const> views, Tensor value) {
  Alias& base = *views.front()->base_;
  const Tensor whole = base.Read();
  Tensor positions = reshape(arange(whole.numel()), whole.shape());
  for (const Alias* alias : views) {
    if (alias->view_.reinterprets)
      aten::Refuse("a change through a view of a view of another dtype",
                   "change a clone, and copy that back");
    positions = alias->view_.apply(positions);
    if (alias->view_.flips.conjugated) value = conj(value);
    if (alias->view_.flips.negated) {
      positions = -positions;
      value = -value;
    }
  }
  return reshape(scatter(flatten(whole), 0, flatten(positions), flatten(value)), whole.shape());
}

void Alias::Write(Tensor value) {
  const std::vector<Alias*> chain = Chain();
  // The views in [first, last) take one step: a row of an expanded tensor can be written, although
  // the whole cannot.
  size_t first = chain.size(), last = 0;
  for (size_t i = 0; i < chain.size(); ++i) {
    const View& view = chain[i]->view_;
    if (view.write_back == nullptr) first = std::min(first, i);
    if (view.write_back == nullptr || (first < i && last == i && !view.reinterprets)) last = i + 1;
  }
  if (base_ != nullptr) base_->Read();
  const int64_t version = root_->version_ + 1;
  for (size_t end = chain.size(); end > 0;) {
    Alias& alias = *chain[end - 1];
    if (end == last) {
      value = Scattered(absl::MakeSpan(chain).subspan(first, last - first), value);
      end = first;
      continue;
    }
    // Past a scatter, other elements of a view may have changed too.
    if (end <= first) {
      alias.value_ = value;
      alias.version_ = version;
    }
    value = alias.view_.write_back(alias.base_->value_, value);
    --end;
  }
  root_->value_ = std::move(value);
  ++root_->version_;
}

}  // namespace isotrace::pt2
