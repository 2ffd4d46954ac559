// What carries out the collectives.
#ifndef ISOTRACE_DISTRIBUTED_TRANSPORT_H_
#define ISOTRACE_DISTRIBUTED_TRANSPORT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/tracer/tensor.h"

namespace isotrace::distributed {

struct Collective {
  enum class Kind : uint8_t { kAllReduce, kAllGather, kReduceScatter, kBroadcast, kAllToAll };

  Kind kind;
  // What every rank must agree on, in words.
  std::string description;
  // In the world. There are at least two, and this one is among them.
  std::vector<int64_t> ranks;
  // Neither changes hands. For all_reduce they are one vector, whose size the ranks divide.
  Tensor input, output;
  std::string reduce;
  int64_t root = 0;
};

// Any thread may call it.
class Transport {
 public:
  using Ticket = uint64_t;

  // Null without //distributed, or without a launcher. The first call joins the job.
  static Transport* Current();
  // `open` gives the same on every call.
  static bool Register(Transport* (*open)());

  virtual ~Transport() = default;

  virtual int64_t rank() const = 0;
  virtual int64_t size() const = 0;
  // Collectives run one after another, in the order in which they start. After one has failed, all
  // throw, and the job ends when this process does.
  virtual Ticket Start(Collective collective) = 0;
  virtual void Wait(Ticket ticket) = 0;
};

// Combines `count` equal parts, in their order, into `result`, which may be none of them.
void ReduceParts(std::string_view reduce, DType dtype, const void* parts, int64_t count,
                 size_t part_bytes, void* result);

}  // namespace isotrace::distributed

#endif  // ISOTRACE_DISTRIBUTED_TRANSPORT_H_
