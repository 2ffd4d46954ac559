// Ops that exchange tensors between the processes of a job. docs/distributed.md is the guide.
//
// Every rank of a group must call the same ones in the same order, with the same types. Tracing
// communicates nothing. A derivative is that of the sum of all the ranks' results.
#ifndef ISOTRACE_DISTRIBUTED_COLLECTIVES_H_
#define ISOTRACE_DISTRIBUTED_COLLECTIVES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// This process's number, and how many there are. Without a launcher or //distributed, 0 and 1.
int64_t WorldRank();
int64_t WorldSize();

// Some of the ranks. A graph holds only the name and the size, so it is the same on each of them.
struct ProcessGroup {
  static ProcessGroup World();
  // In this order, which numbers them within the group. Only those ranks may use it.
  static ProcessGroup Of(const std::vector<int64_t>& ranks);

  // "world", the ranks as in "0,2", or a name that NameGroup gives a meaning.
  std::string name;
  int64_t size;
};

// For graphs that differ in the ranks that a name means, as PyTorch's exports do.
void NameGroup(std::string_view name, const ProcessGroup& group);

// `reduce` is "sum", "mean", "prod", "max" or "min". Ranks are combined in their order, so all get
// the same bits, in every run.
Tensor all_reduce(const Operand& x, std::string_view reduce = "sum",
                  const ProcessGroup& group = ProcessGroup::World());
// Every rank's tensor, joined along dimension 0.
Tensor all_gather(const Operand& x, const ProcessGroup& group = ProcessGroup::World());
// This rank's part of what all_reduce gives, cut equally along dimension 0.
Tensor reduce_scatter(const Operand& x, std::string_view reduce = "sum",
                      const ProcessGroup& group = ProcessGroup::World());
// The tensor of the rank `root` of the group.
Tensor broadcast(const Operand& x, int64_t root = 0,
                 const ProcessGroup& group = ProcessGroup::World());
// Cuts dimension 0 equally, and sends part i to rank i. Gives the parts that arrive, joined.
Tensor all_to_all(const Operand& x, const ProcessGroup& group = ProcessGroup::World());

}  // namespace isotrace

#endif  // ISOTRACE_DISTRIBUTED_COLLECTIVES_H_
