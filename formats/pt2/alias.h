// Makes PyTorch's shared, mutable memory functional.
#ifndef ISOTRACE_FORMATS_PT2_ALIAS_H_
#define ISOTRACE_FORMATS_PT2_ALIAS_H_

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "isotrace/formats/io/json.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::pt2 {

// PyTorch conjugates and negates lazily: a view marks its elements as differing so from its memory.
struct Signs {
  bool conjugated = false, negated = false;

  bool any() const { return conjugated || negated; }
};

// How a view follows from its base.
struct View {
  // Unless it `reinterprets`, it only moves, negates or conjugates elements, and so works on a
  // tensor of their positions too.
  std::function<Tensor(const Tensor& base)> apply;
  // The base with the viewed part replaced. Null if the view may show an element twice, or if there
  // is no quicker way than to scatter.
  std::function<Tensor(const Tensor& base, const Tensor& changed)> write_back;
  Signs flips;  // Those in which it differs from the base.
  // Its elements are other parts of the memory, as the real part's are. It then has a `write_back`.
  bool reinterprets = false;
};

// A tensor of the exported graph: a root, which owns its memory, or a view of another alias. A
// write goes back to the root, and each view is derived anew when it is next read.
class Alias {
 public:
  // `meta` is the TensorMeta that the archive records, or null.
  Alias(Tensor value, const formats::Json* meta) : value_(std::move(value)), meta_(meta) {}
  Alias(Tensor value, const formats::Json* meta, Alias& base, View view);
  Alias(const Alias&) = delete;
  Alias& operator=(const Alias&) = delete;

  const Tensor& Read();
  // `value` has this tensor's type.
  void Write(Tensor value);

  Alias& root() const { return *root_; }
  bool was_written() const { return root_->version_ > 0; }
  Signs signs() const { return signs_; }
  const formats::Json& meta() const { return *meta_; }

 private:
  // The views from the root's first down to this one.
  std::vector<Alias*> Chain();
  // The base of the first of `views`, with `value` where the last shows it.
  static Tensor Scattered(absl::Span<Alias* const> views, Tensor value);

  Tensor value_;
  const formats::Json* meta_;
  Alias* root_ = this;
  Alias* base_ = nullptr;
  View view_;
  Signs signs_;
  int64_t version_ = 0;  // How many writes to the root `value_` has seen.
};

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_ALIAS_H_
