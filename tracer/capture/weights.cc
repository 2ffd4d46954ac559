// A program's weights by name.
#include <cstring>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/program.h"

namespace isotrace {
namespace {

using Entry = internal::WeightTable::Entry;
using Captures = absl::flat_hash_map<std::string, Node*>;

Captures CapturesOf(const Graph& graph) {
  Captures captures;
  for (Node* capture : graph.captures()) captures[capture->name()] = capture;
  return captures;
}

std::map<std::string, Entry> NamesOf(const Program& program) {
  if (program.weight_table().names) return *program.weight_table().names;
  std::map<std::string, Entry> names;
  for (const Node* capture : program.graph().captures())
    names[capture->name()] = {capture->name(), true};
  return names;
}

// The capture that `value` can stand for, or null for a weight that the graph does not use.
Node* Replaced(const std::map<std::string, Entry>& names, const Captures& captures,
               const std::string& name, const Tensor& value) {
  const auto entry = names.find(name);
  if (entry == names.end()) {
    if (names.empty()) Fail("the program has no weights, and so none named ", name);
    const auto near = names.lower_bound(name);
    Fail("the program has no weight named ", name, "; one that it has is ",
         (near == names.end() ? names.begin() : near)->first);
  }
  const auto capture = captures.find(entry->second.input);
  if (capture == captures.end() && !entry->second.unused.defined())
    Fail("the weight ", name, " is no capture: the model changes it, or an edit has replaced it");
  const Type& type =
      capture == captures.end() ? entry->second.unused.type() : capture->second->type();
  if (!value.type().Is(type)) Fail("the weight ", name, " must be ", type, ", not ", value.type());
  return capture == captures.end() ? nullptr : capture->second;
}

// Whether two names of one tensor are given the same bytes. A file holds a copy for each.
bool AreAlike(const Tensor& a, const Tensor& b) {
  if (a.Is(b)) return true;
  return a.handle() == nullptr && b.handle() == nullptr && a.has_data() && b.has_data() &&
         std::memcmp(a.data(), b.data(), ByteCount(a.type())) == 0;
}

}  // namespace

Program::Weights Program::weights(const Weights& buffers) const {
  const Captures captures = CapturesOf(graph());
  Weights all;
  for (const auto& [name, entry] : NamesOf(*this)) {
    if (entry.unused.defined()) all[name] = entry.unused;
    if (const auto found = captures.find(entry.input); found != captures.end())
      all[name] = CapturedValue(*found->second);
    if (const auto found = buffers.find(entry.input); found != buffers.end())
      all[name] = found->second;
  }
  return all;
}

Program::Weights Program::parameters(std::string_view prefix) const {
  Captures left = CapturesOf(graph());
  Weights chosen;
  for (const auto& [name, entry] : NamesOf(*this)) {
    if (!entry.trainable || !name.starts_with(prefix)) continue;
    const auto capture = left.extract(entry.input);
    if (!capture.empty() && capture.mapped()->type().is_tensor() &&
        IsInexact(capture.mapped()->type().dtype()))
      chosen[name] = CapturedValue(*capture.mapped());
  }
  return chosen;
}

absl::StatusOr<Program> Program::WithWeights(const Weights& weights) const {
  return Catch([&] {
    Graph copy = graph().Clone();
    const Captures captures = CapturesOf(copy);
    std::map<std::string, Entry> names = NamesOf(*this);
    absl::flat_hash_map<const Node*, const std::string*> given;
    for (const auto& [name, value] : weights) {
      Node* capture = Replaced(names, captures, name, value);
      if (capture == nullptr) {
        names[name].unused = value;
      } else if (const auto [first, is_new] = given.try_emplace(capture, &name); is_new) {
        copy.SetPayload(capture, value);
      } else if (!AreAlike(value, CapturedValue(*capture))) {
        Fail(*first->second, " and ", name,
             " are one tensor, but are given different values; give only one");
      }
    }
    return Program(std::move(copy), argument_structure(), result_structure(),
                   {weight_table().names ? std::optional(std::move(names)) : std::nullopt});
  });
}

absl::StatusOr<Program> Program::WithWeightsAsArgument(const Weights& weights) const {
  return Catch([&] {
    Graph copy = graph().Clone();
    const Captures captures = CapturesOf(copy);
    const std::map<std::string, Entry> names = NamesOf(*this);
    std::set<Node*> lifted;
    for (const auto& [name, value] : weights) {
      Node* capture = Replaced(names, captures, name, value);
      Node* input = copy.AddPlaceholder(name, value.type());
      if (capture == nullptr) continue;
      if (!lifted.insert(capture).second)
        Fail(name, " is tied to another of these weights; give only one, as parameters() does");
      copy.ReplaceAllUses(capture, input);
    }
    for (Node* capture : lifted) copy.Erase(capture);
    TreeSpec arguments = argument_structure();
    arguments.children.push_back(Flatten(weights).spec);
    return Program(std::move(copy), std::move(arguments), result_structure(),
                   {weight_table().names});
  });
}

}  // namespace isotrace
