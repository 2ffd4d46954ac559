#include "isotrace/formats/pt2/program_reader.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>

#include "isotrace/formats/io/text.h"
#include "isotrace/formats/pt2/graph_reader.h"
#include "isotrace/formats/pt2/signature.h"
#include "isotrace/ir/passes.h"
#include "isotrace/tracer/capture/recorder.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::pt2 {
namespace {

using formats::Quoted;
using enum Slot::Kind;

// The graph's inputs, by what the signature says of them.
struct Inputs {
  explicit Inputs(const Json& graph_module);

  std::vector<Slot> arguments;
  // From a placeholder to the name in the state dict of a parameter, a buffer or a constant.
  std::map<std::string_view, std::string_view> weights;
  // The placeholders of those that state_dict() lists, and whether each is a parameter.
  std::map<std::string_view, bool> listed;
  std::vector<std::string_view> objects;
};

Inputs::Inputs(const Json& graph_module) {
  for (const Json& spec : graph_module["signature"]["input_specs"].list()) {
    const Json& input = spec.choice();
    const std::string_view kind = input.key();
    if (kind == "user_input") {
      arguments.push_back(OnlySlot(input["arg"]));
    } else if (kind == "constant_input") {
      arguments.push_back(OnlySlot(input["value"]));
    } else if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
      weights[input["arg"]["name"].string()] = input[absl::StrCat(kind, "_name")].string();
      const Json* const persistent = input.Find("persistent");
      if (kind != "tensor_constant" && (persistent == nullptr || persistent->boolean()))
        listed[input["arg"]["name"].string()] = kind == "parameter";
    } else if (kind != "token") {
      objects.push_back(input["arg"]["name"].string());
    }
  }
}

std::vector<const Json*> SizesOfArguments(const Json& graph, const std::vector<Slot>& arguments) {
  std::vector<const Json*> sizes;
  for (const Slot& slot : arguments) {
    if (slot.literal != nullptr) continue;
    if (slot.kind == kInteger) sizes.push_back(&graph["sym_int_values"][slot.name]);
    if (slot.kind != kTensor) continue;
    for (const Json& size : graph["tensor_values"][slot.name]["sizes"].list()) {
      sizes.push_back(&size);
    }
  }
  return sizes;
}

// What a trace needs to know from its start, but which shows only as the graph runs.
struct Findings {
  std::set<std::string_view> state;  // The weights that change, and so are placeholders.
  // The sizes that a guard keeps from being 0. Saying so in their ranges simplifies expressions.
  std::set<std::string_view> never_zero;

  bool operator==(const Findings&) const = default;
};

// One trace of the graph.
class ProgramReader {
 public:
  ProgramReader(Archive& archive, const Pt2Options& options, const Findings& given)
      : archive_(archive),
        as_pairs_(!options.native_complex),
        module_(archive.program()["graph_module"]),
        given_(given),
        found_(given),
        inputs_(module_),
        signature_(module_, inputs_.arguments),
        sizes_(SizesOfArguments(module_["graph"], inputs_.arguments),
               archive.program()["range_constraints"], given.never_zero, recorder_.sizes()),
        reader_(context_, module_["graph"]) {}

  // Nothing if `found` has grown, which calls for another trace. If `hasty`, it stops right there.
  std::optional<LoadedProgram> Run(bool hasty) {
    Graph graph = recorder_.Record([&] {
      absl::StatusOr<std::vector<Tensor>> results = Catch([&] { return Trace(hasty); });
      context_.problems.AddFault(results.status());
      found_.never_zero.merge(sizes_.NewlyNonZero());
      // What cannot be read for empty inputs may be for all the others.
      if (!context_.problems.status().ok()) found_.never_zero.merge(sizes_.Lowered());
      if (found_ != given_) return std::vector<Tensor>();
      ThrowIfError(context_.problems.status());
      return *std::move(results);
    });
    if (found_ != given_) return std::nullopt;
    EliminateDeadCode(graph);
    TreeSpec arguments = signature_.arguments();
    if (!buffers_.empty()) arguments.children.push_back(Flatten(buffers_).spec);
    internal::WeightTable table = TableFor(graph);
    return LoadedProgram{
        Program(std::move(graph), std::move(arguments), std::move(results_), std::move(table)),
        std::move(buffers_), std::move(changed_inputs_), signature_.parameters()};
  }

  const Findings& found() const { return found_; }
  std::set<std::string_view> Lowered() const { return sizes_.Lowered(); }

 private:
  struct Weight {
    std::string_view placeholder;
    Place place;
    Alias* alias;
  };

  std::vector<Tensor> Trace(bool hasty) {
    for (const Slot& slot : inputs_.arguments) {
      if (!slot.name.empty()) reader_.Define(slot.name, AddArgument(slot));
    }
    for (const auto& [placeholder, name] : inputs_.weights) {
      reader_.Defer(placeholder, [placeholder, this] { return AddWeight(placeholder); });
    }
    for (const std::string_view placeholder : given_.state) reader_.Get({kTensor, placeholder});
    for (const std::string_view name : inputs_.objects) {
      context_.problems.AddUnsupported("a custom object, which is pickled: use tensors", name);
    }
    if (const Json* guards = archive_.program().Find("guards_code")) {
      for (const Json& code : guards->list()) {
        Attempt("a guard with ", "", [&] { signature_.CheckGuard(code.string(), reader_); });
      }
    }
    reader_.RunNodes([&] {
      found_.never_zero.merge(sizes_.NewlyNonZero());
      return hasty && found_ != given_;
    });
    if (hasty && found_ != given_) return {};
    std::vector<Tensor> results = ReadOutputs();
    AddState(results);
    return results;
  }

  internal::WeightTable TableFor(const Graph& graph) {
    std::set<std::string, std::less<>> in_graph(given_.state.begin(), given_.state.end());
    for (const Node* capture : graph.captures()) in_graph.insert(capture->name());
    internal::WeightTable table;
    table.names.emplace();
    for (const auto& [placeholder, trainable] : inputs_.listed) {
      const std::string_view name = inputs_.weights.at(placeholder);
      // One that cannot be read is not in use, or the load would have failed.
      Catch([&] {
        const Place place = archive_.Locate(name, as_pairs_);
        const auto used = std::ranges::find(weights_, place, &Weight::place);
        internal::WeightTable::Entry entry = {.trainable = trainable};
        if (used != weights_.end() && in_graph.contains(used->placeholder)) {
          entry.input = used->placeholder;
        } else {
          entry.unused = archive_.Read(name, place);
        }
        table.names->emplace(name, std::move(entry));
      }).IgnoreError();
      ThrowIfStopped();
    }
    return table;
  }

  // Lets reading go on after something unsupported.
  void Attempt(std::string_view prefix, std::string_view place, absl::FunctionRef<void()> step) {
    const absl::Status status = Catch(step);
    if (!absl::IsUnimplemented(status)) return ThrowIfError(status);
    context_.problems.AddUnsupported(absl::StrCat(prefix, status.message()), place);
  }

  // What the caller sees of a type or a tensor of the graph, and the way back.
  Type Outer(const Type& type) const {
    if (!as_pairs_ || !type.is_tensor() || !IsComplex(type.dtype())) return type;
    Shape shape = type.shape();
    shape.push_back(2);
    return {RealDType(type.dtype()), std::move(shape)};
  }
  Tensor Outer(const Tensor& x) const {
    return as_pairs_ && IsComplex(x.dtype()) ? view_as_real(x) : x;
  }
  Value Inner(const Slot& slot, const Type& type, const Tensor& x) {
    return reader_.ValueFor(slot, as_pairs_ && IsComplex(type.dtype()) ? view_as_complex(x) : x);
  }

  Value AddArgument(const Slot& slot) {
    std::string problem = slot.kind == kTensor ? ProblemWithTensor(reader_.Recorded(slot))
                          : slot.kind == kInteger
                              ? ""
                              : "a float or a bool as a dynamic input: pass a tensor";
    if (!problem.empty()) context_.problems.AddUnsupported(std::move(problem), slot.name);
    const Type type = ToOperand(reader_.StandIn(slot)).type();
    type.ForEachSize([&](const SymInt& size) {
      if (type.is_tensor() && IsKnown(size < 0)) Fail(Quoted(slot.name), " has a negative size");
    });
    return Inner(slot, type, recorder_.AddPlaceholder(slot.name, Outer(type), {}));
  }

  Value AddWeight(std::string_view placeholder) {
    const Slot slot = {kTensor, placeholder};
    const std::string_view name = inputs_.weights.at(placeholder);
    std::optional<Place> place;
    Attempt("", name, [&] {
      const std::string problem = ProblemWithTensor(reader_.Recorded(slot));
      if (!problem.empty()) FailWith(absl::StatusCode::kUnimplemented, problem);
      place = archive_.Locate(name, as_pairs_);
    });
    if (!place) return reader_.StandIn(slot);
    if (const auto tied = std::ranges::find(weights_, *place, &Weight::place);
        tied != weights_.end()) {
      return tied->alias;
    }

    const Tensor data = archive_.Read(name, *place);
    const Type type = reader_.RecordedType(slot);
    if (!data.type().Is(Outer(type))) {
      Fail("the weight ", Quoted(name), " is ", data.type(), ", but the graph takes ", Outer(type));
    }
    const bool is_state = given_.state.contains(placeholder);
    if (is_state) buffers_[std::string(placeholder)] = data;
    Value value = Inner(slot, type,
                        is_state ? recorder_.AddPlaceholder(placeholder, data.type(), {})
                                 : recorder_.AddCapture(placeholder, data.type(), data));
    weights_.push_back({placeholder, *std::move(place), &AsAlias(value)});
    return value;
  }

  // What an output of a functionalized graph is the new value of, or null.
  Alias* MutatedBy(const Json& output) {
    const std::string_view kind = output.key();
    if (kind == "user_input_mutation") {
      return &AsAlias(reader_.Get({kTensor, output["user_input_name"].string()}));
    }
    if (kind != "buffer_mutation" && kind != "parameter_mutation") return nullptr;
    const std::string_view name =
        output[kind == "buffer_mutation" ? "buffer_name" : "parameter_name"].string();
    for (const auto& [placeholder, weight] : inputs_.weights) {
      if (weight == name) return &AsAlias(reader_.Get({kTensor, placeholder}));
    }
    Fail("the graph changes ", Quoted(name), ", which is not among its inputs");
  }

  std::vector<Tensor> ReadOutputs() {
    std::vector<Tensor> results;
    std::vector<TreeSpec> leaves;
    std::vector<std::pair<Alias*, Tensor>> writes;
    const Json& specs = module_["signature"]["output_specs"];
    for (size_t i = 0; i < specs.list().size(); ++i) {
      const Json& output = specs.at(i).choice();
      if (output.key() == "token") continue;
      const Slot slot = OnlySlot(module_["graph"]["outputs"].at(i));
      if (Alias* target = MutatedBy(output)) {
        writes.emplace_back(target, AsAlias(reader_.Get(slot)).Read());
      } else if (slot.kind == kNone || slot.kind == kOther) {
        leaves.push_back(SpecOf(slot));
      } else {
        // A number is a result even if it is constant, so that positions do not depend on that.
        const Value value = reader_.Get(slot);
        const bool as_tensor = slot.kind == kBool || slot.kind == kFloat;
        results.push_back(as_tensor ? AsNumber(value).ToTensor() : Outer(ToOperand(value)));
        leaves.push_back(Flatten(results.back()).spec);
        if (slot.kind == kInteger) leaves.back().kind = TreeSpec::Kind::kSize;
      }
    }
    // Last, since the outputs may name the values from before.
    for (const auto& [target, value] : writes) {
      const Type type = target->Read().type();
      const Tensor converted = to(value, type.dtype());
      target->Write(SameShape(value.shape(), type.shape()) ? converted
                                                           : expand(converted, type.shape()));
    }
    results_ = signature_.Results(leaves);
    return results;
  }

  void AddState(std::vector<Tensor>& results) {
    std::map<std::string, Tensor> buffers, arguments;
    for (const Weight& weight : weights_) {
      if (!weight.alias->was_written()) continue;
      found_.state.insert(weight.placeholder);
      buffers[std::string(weight.placeholder)] = Outer(weight.alias->Read());
      const auto overlaps = [&](const Weight& other) {
        return &other != &weight && other.place.Overlaps(weight.place);
      };
      if (std::ranges::any_of(weights_, overlaps)) {
        context_.problems.AddUnsupported(
            "a change to a buffer that overlaps another: register one buffer, and take views of it "
            "in forward",
            inputs_.weights.at(weight.placeholder));
      }
    }
    for (const Slot& slot : inputs_.arguments) {
      if (slot.kind != kTensor) continue;
      Alias& alias = AsAlias(reader_.Get(slot));
      if (alias.was_written()) arguments[std::string(slot.name)] = Outer(alias.Read());
    }
    for (const auto& [name, value] : arguments) changed_inputs_.push_back(name);

    TreeSpec whole = {.kind = TreeSpec::Kind::kList, .children = {results_}};
    for (const auto* group : {&buffers, &arguments}) {
      if (group->empty()) continue;
      FlatTree flat = Flatten(*group);
      results.insert(results.end(), flat.leaves.begin(), flat.leaves.end());
      whole.children.push_back(std::move(flat.spec));
      results_ = whole;
    }
  }

  Archive& archive_;
  bool as_pairs_;
  const Json& module_;
  Findings given_, found_;
  Inputs inputs_;
  Signature signature_;
  internal::Recorder recorder_{{.keep = Isolation::Keep::kNothing}};
  Sizes sizes_;
  Context context_{sizes_};
  GraphReader reader_;

  std::vector<Weight> weights_;  // Those in use. Tied ones count once.
  std::map<std::string, Tensor> buffers_;
  std::vector<std::string> changed_inputs_;
  TreeSpec results_;
};

}  // namespace

LoadedProgram ReadProgram(Archive& archive, const Pt2Options& options) {
  // The first layer of most models settles their few sizes, so the first traces stop at a finding.
  // The last ones admit no empty input, which ends the search.
  constexpr int kHastyTraces = 3, kMostTraces = 6;
  Findings findings;
  for (int count = 0;; ++count) {
    ProgramReader reader(archive, options, findings);
    std::optional<LoadedProgram> loaded = reader.Run(count < kHastyTraces);
    if (loaded) return *std::move(loaded);
    findings = reader.found();
    if (count + 1 >= kMostTraces) findings.never_zero.merge(reader.Lowered());
  }
}

}  // namespace isotrace::pt2
