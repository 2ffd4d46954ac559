#include "isotrace/runtime/runner.h"

#include <algorithm>
#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace {
namespace {

// Whether `result` is `input` with some places written. Only then does working in place spare a
// copy, and only then is a run that has failed halfway harmless.
bool UpdatesInPart(const Node* result, const Node* input) {
  bool writes = false;
  for (; result->is_call(); result = result->input(0)) {
    if (runtime::IsScatter(*result) || result->Calls(prim::slice_scatter)) {
      // A sum would be taken twice when the call is repeated.
      if (result->Calls(prim::scatter_add) || result->Calls(prim::scatter_combine) ||
          result->Calls(prim::index_add))
        return false;
      writes = true;
    } else if (!runtime::IsView(*result)) {
      return false;
    }
  }
  return writes && result == input;
}

// The position among the children of `list` of the last that is like `map`, and the leaves before
// it.
std::pair<size_t, size_t> Locate(const TreeSpec& list, const TreeSpec& map) {
  for (size_t i = list.children.size(), leaves = list.LeafCount();
       list.kind == TreeSpec::Kind::kList && i-- > 0;) {
    leaves -= list.children[i].LeafCount();
    if (list.children[i] == map) return {i, leaves};
  }
  Fail("the program must take and return a map of the buffers, ", map, ", which is not in ", list);
}

}  // namespace

struct Runner::Model {
  Model(Executable compiled, const FlatTree& buffers)
      : executable(std::move(compiled)),
        names(buffers.spec),
        initial(buffers.leaves),
        arguments(executable.program().argument_structure()),
        results(executable.program().result_structure()) {
    if (initial.empty()) return;
    first_input = TakeBuffersFrom(arguments);
    first_result = TakeBuffersFrom(results);
    if (results.children.size() == 1) results = TreeSpec(results.children[0]);
    const Graph& graph = executable.graph();
    for (size_t i = 0; i < initial.size(); ++i)
      donated.push_back(UpdatesInPart(graph.output()->input(first_result + i),
                                      graph.placeholders()[first_input + i]));
  }

  size_t TakeBuffersFrom(TreeSpec& list) const {
    const auto [child, leaves] = Locate(list, names);
    list.children.erase(list.children.begin() + static_cast<ptrdiff_t>(child));
    return leaves;
  }

  Executable executable;
  TreeSpec names;
  std::vector<Tensor> initial;
  TreeSpec arguments, results;  // Without the buffers.
  size_t first_input = 0, first_result = 0;
  std::vector<bool> donated;
};

Runner::Runner(std::shared_ptr<const Model> model)
    : model_(std::move(model)), state_(model_->initial) {}

absl::StatusOr<Runner> Runner::Create(Executable executable,
                                      const std::map<std::string, Tensor>& buffers) {
  return Catch([&] {
    return Runner(std::make_shared<const Model>(std::move(executable), Flatten(buffers)));
  });
}

std::vector<Tensor> Runner::Step(const std::vector<Tensor>& given) {
  const Model& model = *model_;
  if (const size_t count = model.arguments.LeafCount(); given.size() != count)
    Fail("the model takes ", count, " inputs besides its buffers, but was given ", given.size());
  std::vector<Tensor> inputs = given, outputs;
  inputs.insert(inputs.begin() + static_cast<ptrdiff_t>(model.first_input), state_.begin(),
                state_.end());
  for (size_t i = 0; i < state_.size(); ++i) {
    if (model.donated[i]) state_[i] = Tensor();
  }
  try {
    model.executable.RunSalvaging(inputs, outputs);
  } catch (...) {
    for (size_t i = 0; i < state_.size(); ++i) {
      if (!model.donated[i]) continue;
      // An input is gone, or has lent its memory to another result, only once its own result is
      // made.
      const Tensor &input = inputs[model.first_input + i], &own = outputs[model.first_result + i];
      const auto took_it = [&](const Tensor& result) {
        return &result != &own && result.defined() && result.data() == input.data();
      };
      state_[i] = input.defined() && (!own.defined() || std::ranges::none_of(outputs, took_it))
                      ? input
                      : own;
    }
    throw;
  }
  const auto first = outputs.begin() + static_cast<ptrdiff_t>(model.first_result);
  std::move(first, first + std::ssize(state_), state_.begin());
  outputs.erase(first, first + std::ssize(state_));
  return outputs;
}

absl::StatusOr<std::vector<Tensor>> Runner::Run(const std::vector<Tensor>& inputs,
                                                const RunLimits& limits) {
  return Catch([&] {
    const LimitScope scope(limits);
    return Step(inputs);
  });
}

std::vector<Tensor> Runner::RunTree(const FlatTree& arguments) {
  return Step(internal::Arrange(model_->arguments, arguments));
}

const TreeSpec& Runner::result_structure() const { return model_->results; }

void Runner::Reset() { state_ = model_->initial; }

std::map<std::string, Tensor> Runner::buffers() const {
  return Unflatten<std::map<std::string, Tensor>>(model_->names, state_);
}

}  // namespace isotrace
