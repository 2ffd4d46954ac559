#include "isotrace/tracer/capture/trace_inputs.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"

namespace isotrace::internal {
namespace {

class InputMaker {
 public:
  InputMaker(Recorder& recorder, const TraceOptions& options)
      : recorder_(recorder), options_(options) {}

  // Symbols that the user named come first, so that the numbered ones keep clear of them.
  void DeclareNames(const std::vector<std::string>& names, const std::vector<Tensor>& examples) {
    absl::flat_hash_map<std::string, Range> ranges;
    for (const auto& [placeholder, dims] : options_.dims) {
      if (!std::ranges::count(names, placeholder)) {
        Fail("dims are given for ", placeholder, ", but the placeholders are ",
             absl::StrJoin(names, ", "));
      }
      for (const Dim& dim : dims) {
        if (dim.name.empty()) continue;
        Range& range = ranges.try_emplace(dim.name, dim.range).first->second;
        range = Intersect(range, dim.range);
      }
    }
    for (const auto& [name, range] : ranges)
      Declare(named_.emplace(name, Symbol(name, range)).first->second);
    for (const Tensor& example : examples) {
      example.type().ForEachSize([&](const SymInt& size) {
        if (!IsDeclared(size)) return;
        if (example.handle() != nullptr) Fail("an argument belongs to a trace on another thread");
        for (const Symbol& symbol : size.symbols()) Declare(symbol);
      });
    }
  }

  Tensor Add(const std::string& name, const Tensor& example) {
    const Type& type = example.type();
    const bool integer = type.is_number() && type.dtype() == DType::kInt64;
    if (!type.is_tensor() && !integer) return recorder_.AddPlaceholder(name, type, example);
    // An integer counts as a shape of one size.
    Shape sizes = integer ? Shape{type.number().integer()} : type.shape();
    const std::vector<Dim>* dims = FindDims(name, sizes.size());
    // A shape with symbols of the user's says itself what is dynamic.
    const bool dynamic =
        options_.mode == TraceMode::kSymbolic &&
        std::ranges::none_of(sizes, [&](const SymInt& size) { return IsDeclared(size); });
    const Tensor& data =
        options_.mode == TraceMode::kReal && options_.isolated ? example.Peek() : example;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const SymInt given = sizes[i];
      if (IsDeclared(given)) continue;
      const Range range = integer && given.range().min < 0 ? Range::All() : Range();
      sizes[i] = dims != nullptr && (*dims)[i].dynamic
                     ? FromDim((*dims)[i], given, name)
                     : ByDefault(given, dynamic && dims == nullptr, range);
      for (const Symbol& symbol : sizes[i].symbols()) {
        recorder_.SetValue(symbol, data.defined() && !integer ? data.shape()[i] : given);
      }
    }
    return recorder_.AddPlaceholder(
        name, integer ? Type::Number(sizes[0]) : Type(type.dtype(), sizes), example);
  }

 private:
  // Whether it has a symbol that the user made, rather than an enclosing trace.
  bool IsDeclared(const SymInt& size) const {
    return std::ranges::any_of(size.symbols(), [&](const Symbol& symbol) {
      return enclosing_ == nullptr || !enclosing_->Sees(symbol);
    });
  }

  void Declare(const Symbol& symbol) { recorder_.sizes().Adopt(symbol); }

  const std::vector<Dim>* FindDims(const std::string& name, size_t rank) const {
    for (const auto& [placeholder, dims] : options_.dims) {
      if (placeholder != name) continue;
      if (dims.size() != rank)
        Fail(name, " has ", rank, " dimensions, but ", dims.size(), " dims are given");
      return &dims;
    }
    return nullptr;
  }

  SymInt FromDim(const Dim& dim, const SymInt& given, const std::string& placeholder) {
    const Symbol symbol =
        dim.name.empty() ? recorder_.sizes().NewSymbol("s", dim.range) : named_.at(dim.name);
    const auto [first, is_new] = examples_.try_emplace(symbol, given);
    const Range range = symbol.range();
    const SymInt example = enclosing_ != nullptr ? enclosing_->ExampleOf(given) : given;
    if (example.is_constant() && !range.Contains(example.value())) {
      Fail("size ", symbol.name(), " of ", placeholder, " must be in ", range.ToString(),
           ", but is ", example);
    }
    const SymInt other =
        enclosing_ != nullptr ? enclosing_->ExampleOf(first->second) : first->second;
    if (other.is_constant() && example.is_constant() && !other.Is(example)) {
      Fail("size ", symbol.name(), " of ", placeholder, " is ", example, ", but elsewhere it is ",
           other);
    }
    if (is_new) recorder_.sizes().SetExample(symbol, given);
    return symbol;
  }

  SymInt ByDefault(const SymInt& given, bool dynamic, Range range) {
    if (given.is_constant() && !dynamic) return given;
    // Sizes that are one expression outside are equal by construction, not by chance.
    for (const auto& [outer, symbol] : inherited_) {
      if (outer.Is(given) && symbol.range() == range) return symbol;
    }
    const Symbol symbol = recorder_.sizes().NewSymbol("s", range);
    recorder_.sizes().SetExample(symbol, given);
    if (!given.is_constant()) inherited_.emplace_back(given, symbol);
    return symbol;
  }

  Recorder& recorder_;
  const TraceOptions& options_;
  const ShapeEnv* enclosing_ = ShapeEnv::Current();
  absl::flat_hash_map<std::string, Symbol> named_;
  absl::flat_hash_map<Symbol, SymInt> examples_;
  std::vector<std::pair<SymInt, Symbol>> inherited_;
};

// A call could not tell `n` from an argument of size `2 * n` alone.
void CheckSizesAreGiven(const std::vector<std::string>& names, const std::vector<Tensor>& inputs) {
  absl::flat_hash_set<Symbol> given;
  for (const Tensor& input : inputs) {
    input.type().ForEachSize([&](const SymInt& size) {
      if (const std::optional<Symbol> symbol = size.symbol()) given.insert(*symbol);
    });
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].type().ForEachSize([&](const SymInt& size) {
      for (const Symbol& symbol : size.symbols()) {
        if (!given.contains(symbol))
          Fail(names[i], " has the size ", size, ", but no argument has the size ", symbol.name(),
               " itself");
      }
    });
  }
}

}  // namespace

std::vector<Tensor> AddInputs(Recorder& recorder, const TraceOptions& options,
                              const std::vector<std::string>& names,
                              const std::vector<Tensor>& examples) {
  std::vector<Tensor> inputs;
  inputs.reserve(examples.size());
  for (const Tensor& example : examples) inputs.push_back(Revive(example));
  InputMaker maker(recorder, options);
  maker.DeclareNames(names, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = maker.Add(names[i], inputs[i]);
  CheckSizesAreGiven(names, inputs);
  return inputs;
}

}  // namespace isotrace::internal
