#include "isotrace/formats/pt2/alias.h"

#include <algorithm>
#include <ranges>

#include "isotrace/tracer/ops.h"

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

void Alias::Write(Tensor value) {
  const std::vector<Alias*> chain = Chain();
  if (std::ranges::all_of(chain, [](Alias* alias) { return alias->view_.write_back != nullptr; })) {
    std::vector<Tensor> bases;
    bases.reserve(chain.size());
    for (Alias* alias : chain) bases.push_back(alias->base_->Read());
    const int64_t version = root_->version_ + 1;
    for (size_t i = chain.size(); i-- > 0;) {
      chain[i]->value_ = value;
      chain[i]->version_ = version;
      value = chain[i]->view_.write_back(bases[i], value);
    }
  } else {
    // In one step: a row of an expanded tensor can be written, although the whole cannot.
    const Tensor& whole = root_->value_;
    const auto seen = [&](Tensor part) {
      for (Alias* alias : chain) part = alias->view_.apply(part);
      return part;
    };
    Tensor positions = seen(reshape(arange(whole.numel()), whole.shape()));
    if (signs_.any()) {
      positions = abs(positions);
      value = where(seen(ones(whole.shape(), DType::kInt8)) < 0, -value, value);
    }
    value = reshape(scatter(flatten(whole), 0, flatten(positions), flatten(value)), whole.shape());
  }
  root_->value_ = std::move(value);
  ++root_->version_;
}

}  // namespace isotrace::pt2
