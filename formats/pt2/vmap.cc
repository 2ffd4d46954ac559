// Runs the part of a graph that torch.vmap made under Vmap.
#include <algorithm>

#include "isotrace/formats/aten/call.h"
#include "isotrace/formats/pt2/graph_reader.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace::pt2 {
namespace {

bool Calls(const Json& node, std::string_view function) {
  const std::string_view target = node["target"].string();
  return target.starts_with("torch._functorch.") && target.ends_with(function);
}

const Json& Argument(const Json& node, size_t index) { return node["inputs"].at(index)["arg"]; }
Slot ResultOf(const Json& node) { return OnlySlot(node["outputs"].at(0)); }

// The positions of the nodes that belong to the level itself.
struct Region {
  explicit Region(absl::Span<const Json> nodes) {
    for (int64_t depth = 0; end == 0 || depth > 0; ++end) {
      if (end == nodes.size()) Fail("a call of torch.vmap has no end");
      const Json& node = nodes[end];
      depth += EntersVmap(node) ? 1 : Calls(node, "._vmap_decrement_nesting") ? -1 : 0;
      limits::kSubgraphDepth.Check(depth);
      if (depth == 1 && Calls(node, "._add_batch_dim")) adds.push_back(end);
      if (depth == 1 && Calls(node, "._remove_batch_dim")) removes.push_back(end);
    }
    if (adds.empty() || (!removes.empty() && removes[0] < adds.back()))
      Fail("a call of torch.vmap must first add its batch dimensions");
  }

  std::vector<size_t> adds, removes;
  size_t end = 0;
};

}  // namespace

bool EntersVmap(const Json& node) { return Calls(node, "._vmap_increment_nesting"); }

size_t RunVmap(GraphReader& reader, absl::Span<const Json> nodes) {
  const Region region(nodes);
  const auto get = [&](size_t node, size_t index) {
    return reader.Get(OnlySlot(Argument(nodes[node], index)));
  };
  VmapOptions options = {.in = {}, .out = {}};
  if (Argument(nodes[0], 1)["as_string"].string() == "same") options.randomness = Randomness::kSame;

  std::vector<Tensor> inputs;
  size_t next = 1;
  for (const size_t add : region.adds) {
    reader.RunNodes(nodes.subspan(next, add - next));
    inputs.push_back(AsAlias(get(add, 0)).Read());
    options.in.emplace_back(AsNumber(get(add, 1)).integer().value());
    next = add + 1;
  }
  for (const size_t remove : region.removes)
    options.out.emplace_back(AsNumber(get(remove, 3)).integer().value());

  const auto body = [&](const std::vector<Tensor>& examples) {
    Values given;
    for (size_t i = 0; i < examples.size(); ++i) {
      const Slot slot = ResultOf(nodes[region.adds[i]]);
      reader.Define(slot.name, given.emplace_back(reader.ValueFor(slot, examples[i])));
    }
    // What stands among the removals is PyTorch's own way to carry them out.
    reader.RunNodes(
        nodes.subspan(next, (region.removes.empty() ? region.end - 1 : region.removes[0]) - next));
    if (std::ranges::any_of(given,
                            [](const Value& value) { return AsAlias(value).was_written(); })) {
      reader.context().problems.AddUnsupported(
          "torch.vmap of a function that changes its argument in place: clone the argument first",
          ModulePath(nodes[0]));
    }
    std::vector<Tensor> results;
    results.reserve(region.removes.size());
    for (const size_t remove : region.removes) results.push_back(AsAlias(get(remove, 0)).Read());
    return Flatten(results);
  };
  const FlatTree batches = transforms::Vmap(body, Flatten(inputs), options, {});
  for (size_t i = 0; i < region.removes.size(); ++i) {
    const Slot slot = ResultOf(nodes[region.removes[i]]);
    reader.Define(slot.name, reader.ValueFor(slot, batches.leaves[i]));
  }
  return region.end;
}

}  // namespace isotrace::pt2
