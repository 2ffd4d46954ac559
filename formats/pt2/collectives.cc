// PyTorch's functional collectives.
#include <algorithm>
#include <string>
#include <vector>

#include "isotrace/distributed/collectives.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// PyTorch numbers its groups as it makes them, from the world at 0. An archive has only that
// number.
ProcessGroup GroupOf(const Call& c, int64_t size = 0) {
  const std::string name = c.string("group_name");
  return {name == "0" || name == "default" ? "world" : "pytorch:" + name,
          c.integer("group_size", size)};
}

std::string ReductionOf(const Call& c) {
  const std::string name = c.string("reduce_op");
  if (name == "avg") return "mean";
  if (name == "product") return "prod";
  if (name != "sum" && name != "max" && name != "min")
    Refuse("reduce_op=" + name, "use sum, avg, product, max or min");
  return name;
}

template <Tensor (*kCollective)(const Call&, const Tensor&)>
Result One(const Call& c) {
  return kCollective(c, c.tensor("input"));
}

template <Tensor (*kCollective)(const Call&, const Tensor&)>
Result Each(const Call& c) {
  std::vector<Tensor> results;
  for (const Tensor& x : c.tensors("inputs")) results.push_back(kCollective(c, x));
  return results;
}

Tensor AllReduce(const Call& c, const Tensor& x) {
  return all_reduce(x, ReductionOf(c), GroupOf(c));
}
Tensor AllGather(const Call& c, const Tensor& x) {
  return all_gather(x.dim() == 0 ? reshape(x, {1}) : x, GroupOf(c));
}
Tensor ReduceScatter(const Call& c, const Tensor& x) {
  return reduce_scatter(x, ReductionOf(c), GroupOf(c));
}
Tensor Broadcast(const Call& c, const Tensor& x) {
  return broadcast(x, c.integer("src"), GroupOf(c));
}

Tensor AllToAll(const Call& c, const Tensor& x) {
  const Shape sent = c.shape("input_split_sizes"), received = c.shape("output_split_sizes");
  const auto is_even = [&](const SymInt& size) { return size.Is(sent[0]); };
  if (sent.empty() || !std::ranges::all_of(sent, is_even) || !SameShape(sent, received))
    Refuse("parts of different sizes", "pad them to one size");
  return all_to_all(x, GroupOf(c, std::ssize(sent)));
}

const Family kCollectives = {
    {"_c10d_functional::all_gather_into_tensor", One<AllGather>},
    {"_c10d_functional::all_gather_into_tensor_coalesced", Each<AllGather>},
    {"_c10d_functional::all_reduce", One<AllReduce>},
    {"_c10d_functional::all_reduce_coalesced", Each<AllReduce>},
    {"_c10d_functional::all_to_all_single", One<AllToAll>},
    {"_c10d_functional::broadcast", One<Broadcast>},
    {"_c10d_functional::reduce_scatter_tensor", One<ReduceScatter>},
    {"_c10d_functional::reduce_scatter_tensor_coalesced", Each<ReduceScatter>},
    {"_c10d_functional::wait_tensor", [](const Call& c) -> Result { return c.tensor("tensor"); },
     Aliasing::kIfSame},
    {"_c10d_functional::_wrap_tensor_autograd",
     [](const Call& c) -> Result { return c.tensor("input"); }, Aliasing::kIfSame},
};

}  // namespace
}  // namespace isotrace::aten
