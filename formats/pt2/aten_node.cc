// Calls an ATen overload's binding, and follows what the op does to memory in PyTorch.
#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "absl/strings/match.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/formats/aten/foreach.h"
#include "isotrace/formats/pt2/graph_reader.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::pt2 {
namespace {

using aten::Aliasing;
using aten::Argument;
using formats::Layout;

// Whether a view of `base` would look like `result`, which a copy never does: an op that may return
// either copies only where no view has the layout that it promises.
bool SameElements(Sizes& sizes, const Json& base, const Json& result) {
  const auto places = [&](const Json& meta) {
    Layout layout = sizes.ExampleLayout(meta).Coalesced();
    layout.offset = 0;
    return layout;
  };
  return base["dtype"].integer() == result["dtype"].integer() &&
         base["device"]["type"].string() == result["device"]["type"].string() &&
         places(base) == places(result);
}

View ReshapeView(const Shape& shape) {
  return {[shape](const Tensor& base) { return reshape(base, shape); },
          [](const Tensor& base, const Tensor& changed) { return reshape(changed, base.shape()); }};
}

bool IsAnyOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

class AtenNode {
 public:
  AtenNode(GraphReader& reader, std::string_view name, const std::vector<Slot>& outputs)
      : reader_(reader),
        sizes_(reader.context().sizes),
        name_(name),
        op_(name.substr(0, name.find('.'))),
        overload_(aten::FindOverload(name)),
        outputs_(outputs) {}

  // `element` chooses among the lists of a _foreach_ op.
  Values Run(absl::Span<const Json> inputs, std::optional<size_t> element = {}) {
    for (const Json& input : inputs) AddArgument(input, element);
    for (const Slot& slot : outputs_) recorded_.push_back(reader_.RecordedType(slot));
    if (overload_.has_outs) TakeOuts();
    if (name_ == "einsum.default") FollowEinsum();
    if (name_.starts_with("as_strided")) AddressStorage();
    if (reader_.context().autocast) Autocast();

    call_ = std::make_shared<const aten::Call>(arguments_, recorded_);
    std::vector<Tensor> results = overload_.Run(*call_).values;
    call_->CheckAllRead();
    if (results.size() > outputs_.size() && !outputs_.empty()) {
      Fail("it has ", results.size(), " results, but the archive records ", outputs_.size());
    }
    if (outputs_.empty() && !results.empty()) {
      if (overload_.registered != nullptr)
        aten::Refuse("no result", "have it return its results instead of changing its arguments");
      if (overload_.in_place) Overwrite(Base(), results[0]);
    }
    results.resize(outputs_.size());
    if (name_.starts_with("as_strided_scatter")) results.at(0) = AsSelf(results.at(0));

    Values values;
    for (size_t i = 0; i < results.size(); ++i) values.push_back(ValueOf(i, results[i]));
    for (size_t i = 0; i < sources_.size(); ++i) {
      const Tensor& changed = call_->arguments()[i].overwritten;
      if (changed.defined()) Overwrite(AsAlias(sources_[i].at(0)), changed);
    }
    return values;
  }

 private:
  void AddArgument(const Json& input, std::optional<size_t> element) {
    using enum Argument::Kind;
    const Json& content = input["arg"].choice();
    const std::string_view tag = content.key();
    Argument argument = {.name = input["name"].string()};
    if (element) argument.name = aten::ElementArgument(op_, argument.name);
    Values& sources = sources_.emplace_back();
    if (tag == "as_device" || tag == "as_layout" || tag == "as_memory_format") {
      argument.kind = kPlacement;
    } else if (tag == "as_string") {
      argument.kind = kString;
      argument.text = content.string();
    } else if (tag == "as_scalar_type") {
      const std::optional<DType> dtype = FindDType(content);
      // An assertion on such a tensor adds nothing to the report of the op that made it.
      if (!dtype && !outputs_.empty()) aten::Refuse(DescribeDType(content), "use another dtype");
      argument.kind = kDType;
      argument.dtype = dtype.value_or(DType::kFloat32);
    } else {
      const bool is_list = content.is_list() && !element;
      sources = reader_.GetAll(content.is_list() && element
                                   ? std::vector{ElementOf(input["arg"], *element)}
                                   : SlotsOf(input["arg"]));
      for (const Value& source : sources) {
        const Tensor& operand = argument.values.emplace_back(ToOperand(source));
        has_number_as_tensor_ |=
            std::holds_alternative<Number>(source) && operand.type().is_tensor();
      }
      argument.kind = is_list ? kList : argument.values[0].defined() ? kValue : kNone;
      if (element && input["name"].string() == "scalars" && tag == "as_tensor")
        argument.values[0] = select(argument.values[0], 0, *element);
    }
    arguments_.push_back(std::move(argument));
  }

  // The tensor that result `index` may share memory with.
  size_t BasePosition(size_t index) const {
    return !arguments_.empty() && arguments_[0].kind == Argument::Kind::kList ? index : 0;
  }
  Alias& Base(size_t index = 0) const {
    if (sources_.empty() || BasePosition(index) >= sources_[0].size()) Fail("it needs a tensor");
    return AsAlias(sources_[0][BasePosition(index)]);
  }

  // The binding of an overload such as add.out is the functional one, which sees only a dtype.
  void TakeOuts() {
    if (outputs_.empty()) aten::Refuse("a list as `out`", "take its results instead");
    while (outs_.size() < outputs_.size()) {
      if (sources_.empty() || sources_.back().size() != 1)
        Fail("it needs a tensor for each result");
      outs_.insert(outs_.begin(), &AsAlias(sources_.back()[0]));
      arguments_.pop_back();
      sources_.pop_back();
    }
    arguments_.push_back({.name = "out",
                          .kind = Argument::Kind::kDType,
                          .dtype = outs_[0]->Read().dtype(),
                          .read = true});
    sources_.emplace_back();
  }

  // An empty `out` is resized, and so shares nothing with what it was.
  Value WriteOut(Alias* out, const Slot& slot, const Tensor& result) {
    const Tensor before = out->Read();
    if (before.numel().Is(0)) return reader_.ValueFor(slot, to(result, before.dtype()));
    Overwrite(*out, result);
    return out;
  }

  // With one operand and nothing to sum, it gives a view.
  void FollowEinsum() {
    if (sources_.size() < 2 || sources_[1].size() != 1) return;
    const std::string_view equation = arguments_[0].text;
    const size_t arrow = equation.find("->");
    const auto kept = [&](char label) {
      if (arrow != std::string_view::npos) return equation.find(label, arrow) != std::string::npos;
      return label == '.' || std::ranges::count(equation, label) == 1;
    };
    const auto is_summed = [&](char label) { return label != ' ' && !kept(label); };
    if (std::ranges::any_of(equation.substr(0, arrow), is_summed)) return;
    std::swap(arguments_[0], arguments_[1]);
    std::swap(sources_[0], sources_[1]);
    overload_.aliasing = Aliasing::kView;
  }

  // Where `meta` starts, counted from the start of the root.
  SymInt OffsetIn(const Alias& root, const Json& meta) const {
    return SizeOf(meta["storage_offset"]) - StartOf(root);
  }
  // In elements of the first argument of as_strided.
  SymInt StartOf(const Alias& root) const {
    const DType stored = FindDType(root.meta()["dtype"]).value_or(DType::kUInt8);
    return SizeOf(root.meta()["storage_offset"]) * ByteSize(stored) /
           ByteSize(self_->Read().dtype());
  }
  SymInt SizeOf(const Json& size) const {
    const std::optional<SymInt> value = sizes_.FindWithData(size);
    if (!value) aten::Refuse("strides that depend on data", "use indexing");
    return *value;
  }

  // as_strided sees through its argument to the storage. The binding gets that in its place: the
  // root, with its dimensions in the order of their strides.
  void AddressStorage() {
    // Its result would be that storage, which has no recorded layout.
    if (overload_.in_place && overload_.aliasing != Aliasing::kView)
      Fail("it has no in-place form");
    self_ = &Base();
    if (self_->signs().any())
      aten::Refuse("a negated or conjugated view", "call resolve_neg() and resolve_conj() first");
    Alias& root = self_->root();
    const Layout layout = sizes_.ExampleLayout(root.meta());
    Dims order(layout.sizes.size()), inverse(order.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t d) { return layout.strides[d]; });
    Layout stored;
    for (const int64_t dim : order) {
      inverse[dim] = std::ssize(stored.sizes);
      stored.sizes.push_back(layout.sizes[dim]);
      stored.strides.push_back(layout.strides[dim]);
    }
    if (!stored.IsRowMajor()) {
      aten::Refuse("a tensor that has gaps or overlaps in its storage", "call contiguous() first");
    }

    Alias* storage = &root;
    if (!std::ranges::is_sorted(order)) {
      const View view = {
          [order](const Tensor& base) { return permute(base, order); },
          [inverse](const Tensor&, const Tensor& changed) { return permute(changed, inverse); }};
      storage =
          &reader_.context().aliases.emplace_back(view.apply(root.Read()), nullptr, root, view);
    }
    if (const DType dtype = self_->Read().dtype(); dtype != root.Read().dtype()) {
      const View view = {
          .apply = [dtype](const Tensor& base) { return aten::Reinterpret(flatten(base), dtype); },
          .write_back =
              [](const Tensor& base, const Tensor& changed) {
                return reshape(aten::Reinterpret(changed, base.dtype()), base.shape());
              },
          .reinterprets = true};
      storage = &reader_.context().aliases.emplace_back(view.apply(storage->Read()), nullptr,
                                                        *storage, view);
    }
    sources_[0] = {storage};
    arguments_[0].values = {storage->Read()};

    auto offset = std::ranges::find(arguments_, "storage_offset", &Argument::name);
    if (offset == arguments_.end()) offset = arguments_.insert(offset, {.name = "storage_offset"});
    const SymInt start = offset->kind == Argument::Kind::kValue
                             ? aten::Call({*offset}, {}).size("storage_offset") - StartOf(root)
                             : OffsetIn(root, self_->meta());
    offset->kind = Argument::Kind::kValue;
    offset->values = {Tensor::Number(start)};
  }

  // What the first argument shows of a changed copy of its storage.
  Tensor AsSelf(const Tensor& storage) const {
    if (&Base() == self_) return storage;
    Shape strides;
    for (const Json& stride : self_->meta()["strides"].list()) strides.push_back(SizeOf(stride));
    return as_strided(storage, self_->Read().shape(), strides,
                      OffsetIn(self_->root(), self_->meta()));
  }

  // The recorded result tells the dtype that autocast chose, on any device. Where it chose nothing,
  // this is the promotion that the op would do itself.
  void Autocast() {
    if (overload_.in_place || overload_.has_outs || outputs_.empty() || arguments_.empty() ||
        outputs_[0].kind != Slot::Kind::kTensor ||
        std::ranges::count(arguments_, Argument::Kind::kDType, &Argument::kind) > 0) {
      return;
    }
    const DType dtype =
        RealDType(FindDType(reader_.Recorded(outputs_[0])["dtype"]).value_or(DType::kBool));
    const auto eligible = [](DType type) { return IsFloating(type) && type != DType::kFloat64; };
    if (!eligible(dtype)) return;
    if (overload_.aliasing != Aliasing::kNever) {
      if (overload_.aliasing == Aliasing::kConvert || RealDType(Base().Read().dtype()) == dtype)
        return;
      // It is a view of the converted copy.
      overload_.aliasing = Aliasing::kNever;
    }
    // No normalisation runs in 16 bits by autocast's choice, and its parameters may be wider.
    const bool narrows = dtype != DType::kFloat32;
    if (narrows && absl::StrContains(name_, "_norm")) return;
    // Promotion does not round a tensor of rank 0, but these ops need one dtype throughout.
    const bool all_ranks =
        !narrows || IsAnyOf(op_, {"addmm", "addmv", "baddbmm", "einsum", "linear", "prelu",
                                  "scaled_dot_product_attention", "tensordot"});
    for (size_t i = 0; i < sources_.size(); ++i) {
      for (size_t k = 0; k < sources_[i].size(); ++k) {
        Tensor& value = arguments_[i].values[k];
        if (std::holds_alternative<Alias*>(sources_[i][k]) && eligible(value.dtype()) &&
            (all_ranks || value.dim() > 0)) {
          value = to(value, dtype);
        }
      }
    }
  }

  // Which of the marks of the first argument a view of it changes.
  Signs Flips() const {
    const bool is_complex = IsComplex(Base().Read().dtype()), marked = Base().signs().conjugated;
    if (op_ == "real" || op_ == "imag") return {marked, marked && op_ == "imag"};
    return {is_complex && IsAnyOf(op_, {"conj", "_conj", "mH", "adjoint", "matrix_H"}),
            op_ == "_neg_view"};
  }

  // The dimension and the position at which result `index` starts, if it is a part of the first
  // argument and the position is an argument too.
  std::optional<std::pair<int64_t, SymInt>> StartOfPart(size_t index, int64_t rank) const {
    const int64_t dim = op_ == "hsplit"   ? std::min<int64_t>(rank - 1, 1)
                        : op_ == "dsplit" ? 2
                                          : call_->integer("dim", 0);
    if (IsAnyOf(op_, {"slice", "narrow"})) {
      return std::pair(dim, Number::Read(call_->tensor("start", 0)).integer());
    }
    if (op_ == "select") return std::pair(dim, call_->size("index"));
    if (!op_.ends_with("split") || !call_->has("indices") || index == 0) return std::nullopt;
    return std::pair(dim, call_->shape("indices").at(index - 1));
  }

  // Where data decides which end a position counts from, or whether it is clamped, the archive has
  // only a new symbol for the view's storage offset.
  void PlaceView(size_t index, const Json& offset) {
    if (sizes_.FindWithData(offset) || arguments_[0].kind != Argument::Kind::kValue ||
        !(IsAnyOf(op_, {"slice", "narrow", "select"}) || op_.ends_with("split"))) {
      return;
    }
    const Json& base = Base().meta();
    const int64_t rank = std::ssize(base["sizes"].list());
    const auto part = StartOfPart(index, rank);
    if (!part) return;
    const int64_t dim = WrapDim(part->first, rank);
    const std::optional<SymInt> first = sizes_.FindWithData(base["storage_offset"]),
                                stride = sizes_.FindWithData(base["strides"].at(dim));
    const SymInt start = SliceBounds(Base().Read().size(dim), part->second, {}, 1).start;
    if (first && stride) sizes_.SetFromData(offset, *first + start * *stride);
  }

  static void Overwrite(Alias& alias, const Tensor& value) {
    const Type type = alias.Read().type();
    const auto equal = [](const SymInt& a, const SymInt& b) { return Expect(a == b); };
    if (!std::ranges::equal(value.shape(), type.shape(), equal)) {
      Fail("it cannot write ", value.type(), " to ", type);
    }
    alias.Write(to(value, type.dtype()));
  }

  // The binding itself, called on another first argument.
  View BindingView(size_t index, const Tensor& result) const {
    const auto with_base = [call = call_, position = BasePosition(index)](const Tensor& base) {
      std::vector<Argument> arguments = call->arguments();
      arguments[0].values[position] = base;
      return call->With(std::move(arguments));
    };
    const aten::Binding* binding = overload_.binding;
    View view = {
        [=](const Tensor& base) { return binding->function(with_base(base)).values.at(index); }};
    view.flips = Flips();
    view.reinterprets = result.dtype() != Base(index).Read().dtype();
    if (binding->write_back != nullptr) {
      view.write_back = [=](const Tensor& base, const Tensor& changed) {
        return binding->write_back(with_base(base), index, changed);
      };
    }
    return view;
  }

  Value ValueOf(size_t index, Tensor result) {
    const Slot& slot = outputs_[index];
    if (slot.kind != Slot::Kind::kTensor || !result.defined())
      return reader_.ValueFor(slot, result);
    const Json& meta = reader_.Recorded(slot);
    // A Python number would not have widened the result, as the tensor in its place may have.
    if (has_number_as_tensor_)
      result = to(result, FindDType(meta["dtype"]).value_or(result.dtype()));
    if (overload_.has_outs) return WriteOut(outs_[index], slot, result);
    const auto view = [&](View how) {
      return &reader_.context().aliases.emplace_back(result, &meta, Base(index), std::move(how));
    };
    if (overload_.in_place && name_.starts_with("resize")) {
      if (!sizes_.ExampleLayout(Base().meta()).IsRowMajor()) {
        aten::Refuse("a tensor that is not contiguous", "call contiguous() first");
      }
      const bool grows = result.numel() > Base().Read().numel();
      return grows ? reader_.ValueFor(slot, result) : view(BindingView(index, result));
    }
    switch (overload_.aliasing) {
      case Aliasing::kView:
        // These two copy a view that has their mark.
        if (op_ == "resolve_conj" && Base().signs().conjugated) break;
        if (op_ == "resolve_neg" && Base().signs().negated) break;
        PlaceView(index, meta["storage_offset"]);
        // Also for one such as t_, since later nodes use its result and not its argument.
        return view(BindingView(index, result));
      case Aliasing::kReshape:
        if (SameElements(sizes_, Base().meta(), meta)) return view(ReshapeView(result.shape()));
        break;
      case Aliasing::kConvert:
        if (!call_->boolean("copy", false) && SameElements(sizes_, Base().meta(), meta)) {
          return &Base();
        }
        break;
      case Aliasing::kIfSame:
        if (result.Is(Base(index).Read())) return &Base(index);
        break;
      case Aliasing::kNever:
        break;
    }
    if (!overload_.in_place || index > 0) return reader_.ValueFor(slot, result);
    Overwrite(Base(), result);
    return &Base();
  }

  GraphReader& reader_;
  Sizes& sizes_;
  std::string_view name_;
  std::string_view op_;  // Without the overload.
  aten::Overload overload_;
  const std::vector<Slot>& outputs_;
  std::vector<Type> recorded_;
  std::vector<Argument> arguments_;
  std::vector<Values> sources_;  // What each argument's values were read from.
  bool has_number_as_tensor_ = false;
  Alias* self_ = nullptr;  // The first argument of as_strided.
  std::vector<Alias*> outs_;
  std::shared_ptr<const aten::Call> call_;
};

}  // namespace

Values CallAten(GraphReader& reader, std::string_view name, absl::Span<const Json> inputs,
                const std::vector<Slot>& outputs) {
  const std::string each = aten::ElementOverload(name);
  if (each.empty()) return AtenNode(reader, name, outputs).Run(inputs);
  // In turn, since a call may read what the one before it has changed.
  const auto list = std::ranges::find_if(
      inputs, [](const Json& input) { return input["arg"].choice().is_list(); });
  if (list == inputs.end()) Fail("it needs a list");
  const size_t count = (*list)["arg"].choice().list().size();
  const bool in_place = aten::FindOverload(each).in_place;
  if (!in_place && outputs.size() != count) Fail("it needs a result for each element");
  Values results;
  for (size_t i = 0; i < count; ++i) {
    const std::vector<Slot> one = in_place ? std::vector<Slot>() : std::vector{outputs[i]};
    for (Value& value : AtenNode(reader, each, one).Run(inputs, i))
      results.push_back(std::move(value));
  }
  results.resize(outputs.size());
  return results;
}

}  // namespace isotrace::pt2
