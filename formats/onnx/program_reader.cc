#include "isotrace/formats/onnx/program_reader.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "isotrace/formats/import/empty_sizes.h"
#include "isotrace/formats/io/foreign_file.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/onnx/graph_reader.h"
#include "isotrace/ir/base/names.h"
#include "isotrace/ir/passes.h"
#include "isotrace/tracer/interpreter.h"

namespace isotrace::onnx {
namespace {

using formats::Quoted;

// A file has no examples, and this one settles the rare branch on a size.
constexpr int64_t kExampleSize = 256;

// One trace of the graph. Sizes are named by their positions among the dimensions of all inputs.
class ProgramReader {
 public:
  ProgramReader(const ModelProto& model, TensorReader& tensors, std::set<size_t>& never_zero)
      : model_(model), never_zero_(never_zero), context_(model, tensors, recorder_) {}

  // Nothing if `never_zero` has grown, which calls for another trace.
  std::optional<Program> Run(OnnxNames& names, bool is_last) {
    names = {};
    bool grown = false;
    Graph graph = recorder_.Record([&] {
      const ModeScope folding(context_.known);
      absl::StatusOr<std::vector<Tensor>> results = Catch([&] { return Trace(names); });
      context_.problems.AddFault(results.status());
      grown = !is_last && FindNonZero();
      if (grown) return std::vector<Tensor>();
      ThrowIfError(context_.problems.status());
      return *std::move(results);
    });
    if (grown) return std::nullopt;
    EliminateDeadCode(graph);
    internal::WeightTable table = TableFor(graph);
    if (results_.children.size() == 1) results_ = TreeSpec(results_.children[0]);
    return Program(std::move(graph), TreeSpec::FlatList(names.inputs.size()), std::move(results_),
                   std::move(table));
  }

 private:
  std::vector<Tensor> Trace(OnnxNames& names) {
    const GraphProto& graph = *model_.graph;
    context_.ListUnknownOperators(graph, model_.opsets);
    std::vector<Value> inputs;
    for (const ValueInfo* input : TrueInputs(graph)) {
      names.inputs.emplace_back(input->name);
      const absl::StatusOr<Type> type = Catch([&] { return TypeOf(*input); });
      if (absl::IsUnimplemented(type.status())) {
        context_.problems.AddUnsupported(absl::StrCat("an input with ", type.status().message()),
                                         input->name);
        inputs.emplace_back().kind = Value::Kind::kUnread;
      } else {
        inputs.emplace_back(recorder_.AddPlaceholder(input->name, ValueOrThrow(type), {}));
      }
    }
    const std::vector<BoundAttribute> no_attributes;
    const std::vector<Value> outputs =
        GraphReader(context_, model_.opsets, no_attributes).Run(graph, std::move(inputs));

    std::vector<Tensor> results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value& output = outputs[i];
      const std::string_view name = graph.outputs[i].name;
      if (output.narrow_bits != 0)
        context_.problems.AddUnsupported(
            "an output with integers of under 8 bits: cast them to bytes", name);
      if (output.kind == Value::Kind::kGrowing)
        context_.problems.AddUnsupported(
            "an output with a sequence whose length depends on the inputs: concatenate it", name);
      const FlatTree flat =
          output.kind == Value::Kind::kSequence ? Flatten(output.elements) : Flatten(output.tensor);
      for (size_t k = 0; k < flat.leaves.size(); ++k)
        names.outputs.push_back(flat.spec.is_leaf() ? std::string(name)
                                                    : absl::StrCat(name, "[", k, "]"));
      results.insert(results.end(), flat.leaves.begin(), flat.leaves.end());
      results_.children.push_back(flat.spec);
    }
    return results;
  }

  Type TypeOf(const ValueInfo& input) {
    if (input.kind == ValueInfo::Kind::kUnknown)
      Fail("the input ", Quoted(input.name), " has no type");
    if (input.kind != ValueInfo::Kind::kTensor)
      Refuse("a sequence, a map or a sparse tensor",
             "pass dense tensors, each as an input of its own");
    const ElementType element = ElementType::Of(input.elem_type);
    if (element.narrow_bits != 0) Refuse("integers of under 8 bits", "pass bytes");
    if (!input.shape) Refuse("no rank", "give it a shape, whose sizes may all be dynamic");
    Shape shape;
    // Some exporters write -1 for a dynamic size.
    for (const ValueInfo::Dim& dim : *input.shape)
      shape.push_back(dim.value.value_or(-1) >= 0 ? SymInt(*dim.value) : SymbolFor(dim.param));
    return {element.dtype, std::move(shape)};
  }

  SymInt SymbolFor(std::string_view param) {
    // Exporters put one of these on sizes that have nothing to do with each other.
    const bool is_anonymous = param.empty() || param == "?" || param == "-1" || param == "None";
    if (const auto found = named_.find(param); !is_anonymous && found != named_.end())
      return found->second;
    const Range range = {never_zero_.contains(symbols_.size()) ? 1 : 0};
    ShapeEnv& sizes = recorder_.sizes();
    const bool keeps_name = !is_anonymous && IsIdentifier(param) && !IsReservedWord(param) &&
                            param.size() <= 100 &&
                            std::ranges::count(symbols_, param, &Symbol::name) == 0;
    const Symbol symbol =
        keeps_name ? Symbol(std::string(param), range) : sizes.NewSymbol("s", range);
    sizes.Adopt(symbol);
    sizes.SetExample(symbol, kExampleSize);
    named_.emplace(param, symbol);
    return symbols_.emplace_back(symbol);
  }

  bool FindNonZero() {
    const size_t before = never_zero_.size();
    // What cannot be read for empty inputs may be for all the others.
    const bool failed = !context_.problems.status().ok();
    for (size_t i = 0; i < symbols_.size(); ++i) {
      const auto excludes = [&](const SymBool& guard) {
        return formats::ExcludesZero(guard, symbols_[i]);
      };
      if (failed || std::ranges::any_of(recorder_.sizes().guards(), excludes))
        never_zero_.insert(i);
    }
    return never_zero_.size() > before;
  }

  internal::WeightTable TableFor(const Graph& graph) const {
    internal::WeightTable table;
    table.names.emplace();
    for (const Node* capture : graph.captures()) {
      const auto name = context_.weight_names.find(&CapturedValue(*capture).type());
      if (name != context_.weight_names.end())
        table.names->try_emplace(std::string(name->second), capture->name(),
                                 IsFloating(capture->type().dtype()));
    }
    return table;
  }

  const ModelProto& model_;
  std::set<size_t>& never_zero_;
  internal::Recorder recorder_{
      {.keep = Isolation::Keep::kNothing, .policy = ShapeEnv::Policy::kDefer}};
  Context context_;
  std::vector<Symbol> symbols_;
  std::map<std::string_view, Symbol> named_;
  TreeSpec results_ = {.kind = TreeSpec::Kind::kList};
};

}  // namespace

Program ReadProgram(const formats::MappedFile& file, const std::string& path, OnnxNames& names) {
  if (!formats::IsOnnx(file.bytes)) {
    const std::optional<std::string_view> kind = formats::DescribeForeignFile(file.bytes);
    Fail("not an ONNX model: it ",
         kind ? absl::StrCat("is ", *kind)
              : absl::StrCat("starts with ", Quoted(file.bytes.substr(0, 16))));
  }
  const ModelProto model = ParseModel(file.bytes);
  if (!model.graph || model.opsets.empty()) {
    FailWith(absl::StatusCode::kDataLoss, "the ONNX file has no ",
             model.graph ? "operator sets" : "graph", ", so it is cut off or holds no model");
  }
  TensorReader tensors(file, path);
  constexpr int kMostTraces = 3;
  std::set<size_t> never_zero;
  for (int count = 1;; ++count) {
    if (std::optional<Program> program =
            ProgramReader(model, tensors, never_zero).Run(names, count == kMostTraces))
      return *std::move(program);
  }
}

}  // namespace isotrace::onnx
