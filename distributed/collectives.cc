#include "isotrace/distributed/collectives.h"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "isotrace/distributed/ops.h"
#include "isotrace/distributed/transport.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace distributed {
namespace {

using Ranks = std::vector<int64_t>;

constexpr CustomTraits kOrdered = {.ordered_effect = true};

struct Names {
  std::mutex mutex;
  std::map<std::string, std::string> groups;
};

Names& GroupNames() {
  static auto* const names = new Names();
  return *names;
}

Ranks RanksOf(std::string name) {
  {
    const std::scoped_lock lock(GroupNames().mutex);
    if (const auto found = GroupNames().groups.find(name); found != GroupNames().groups.end())
      name = found->second;
  }
  Ranks ranks;
  if (name == "world") {
    ranks.resize(WorldSize());
    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
  }
  for (const std::string_view part : absl::StrSplit(name, ',')) {
    if (!absl::SimpleAtoi(part, &ranks.emplace_back()))
      Fail("the group '", name, "' has no ranks: give it some with NameGroup, or with --group ",
           name, "=RANKS");
    if (ranks.back() < 0 || ranks.back() >= WorldSize())
      Fail("the group ", name, " does not fit a world of ", WorldSize(),
           "; start the program with mpirun");
  }
  if (std::set(ranks.begin(), ranks.end()).size() != ranks.size())
    Fail("the group ", name, " repeats a rank");
  if (std::ranges::count(ranks, WorldRank()) == 0)
    Fail("rank ", WorldRank(), " is not in the group ", name);
  return ranks;
}

// Shape rules.

void CheckOperands(const Signature& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.inputs[i].is_tensor() || call.inputs[i].dtype() != call.inputs[0].dtype())
      Fail("it needs tensors, all of one dtype");
  }
  if (!call.op.FindAttr("reduce") || call.inputs.size() == 0) return;
  const std::string& reduce = call.attr("reduce").string();
  if (reduce != "sum" && reduce != "mean" && reduce != "prod" && reduce != "max" && reduce != "min")
    Fail("reduce is 'sum', 'mean', 'prod', 'max' or 'min', not '", reduce, "'");
  const DType dtype = call.inputs[0].dtype();
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64 &&
      (dtype != DType::kInt64 || reduce == "mean"))
    Fail("it needs f32, f64 or, unless it takes the mean, i64");
}

Types Same(const Signature& call) {
  CheckOperands(call);
  Types types;
  for (size_t i = 0; i < call.inputs.size(); ++i) types.push_back(call.inputs[i]);
  return types;
}

// Dimension 0 is multiplied by the group's size, if `kGathers`, and divided by it if `kScatters`.
template <bool kGathers, bool kScatters>
Types Resized(const Signature& call) {
  CheckOperands(call);
  const int64_t size = call.attr("size").integer();
  Shape shape = call.inputs[0].shape();
  if (shape.empty() || size < 1) Fail("it needs a dimension, and a group of at least one");
  if (kScatters && !Expect(shape[0] % size == 0))
    Fail(size, " ranks do not divide ", shape[0], " rows");
  if (kGathers != kScatters) shape[0] = kGathers ? shape[0] * size : shape[0] / size;
  return {Type(call.inputs[0].dtype(), std::move(shape))};
}

// Kernels.

Tensor CopyOf(const Tensor& x) {
  Tensor copy = Tensor::Uninitialized(x.type());
  std::copy_n(static_cast<const char*>(x.data()), ByteCount(x.type()),
              static_cast<char*>(copy.mutable_data()));
  return copy;
}

// Without its tensors.
Collective Describe(Collective::Kind kind, const OpCall& call) {
  Collective collective = {kind, call.ToString(), RanksOf(call.attr("group").string())};
  if (call.op.FindAttr("reduce")) collective.reduce = call.attr("reduce").string();
  if (call.op.FindAttr("root")) collective.root = call.attr("root").integer();
  const int64_t size = std::ssize(collective.ranks);
  if (collective.root < 0 || collective.root >= size)
    Fail("a group of ", size, " has no rank ", collective.root);
  if (call.op.FindAttr("size") && call.attr("size").integer() != size) {
    Fail("the graph is for a group of ", call.attr("size").integer(), ", but '",
         call.attr("group").string(), "' has ", size, "; start that many with mpirun");
  }
  return collective;
}

template <Collective::Kind kKind>
Tensor Exchange(const OpCall& call) {
  Collective collective = Describe(kKind, call);
  if (collective.ranks.size() == 1) return CopyOf(call.inputs[0]);
  collective.input = call.inputs[0];
  const Tensor result = collective.output = kKind == Collective::Kind::kBroadcast
                                                ? CopyOf(call.inputs[0])
                                                : Tensor::Uninitialized(call.Infer()[0]);
  Transport::Current()->Wait(Transport::Current()->Start(std::move(collective)));
  return result;
}

// An all_reduce of a list that is under way, in one vector.
class Payload {
 public:
  explicit Payload(const OpCall& call)
      : types_(kAllReduceWait.Infer(call.input_types(), call.attrs)) {
    Collective collective = Describe(Collective::Kind::kAllReduce, call);
    if (types_.empty()) return;
    const size_t width = ByteSize(types_[0].dtype()), ranks = collective.ranks.size();
    size_t count = 0;
    for (const Type& type : types_) count += ByteCount(type) / width;
    vector_ = Tensor::Uninitialized({types_[0].dtype(), {(count + ranks - 1) / ranks * ranks}});
    char *const first = static_cast<char*>(vector_.mutable_data()), *next = first;
    for (const Tensor& x : call.inputs)
      next = std::copy_n(static_cast<const char*>(x.data()), ByteCount(x.type()), next);
    std::fill(next, first + ByteCount(vector_.type()), 0);
    if (ranks == 1) return;
    collective.input = collective.output = vector_;
    ticket_ = Transport::Current()->Start(std::move(collective));
  }

  bool Holds(const OpCall& call) const {
    return std::ranges::equal(types_, call.inputs, &Type::Is, {}, &Tensor::type);
  }

  Tensors Finish() const {
    if (ticket_) Transport::Current()->Wait(*ticket_);
    const auto owner = std::make_shared<const Tensor>(vector_);
    Tensors results;
    size_t offset = 0;
    for (const Type& type : types_) {
      results.push_back(Tensor::FromMemory(
          type.dtype(), type.shape(), {owner, static_cast<const char*>(vector_.data()) + offset}));
      offset += ByteCount(type);
    }
    return results;
  }

 private:
  Types types_;
  Tensor vector_;
  std::optional<Transport::Ticket> ticket_;
};

// Oldest first.
thread_local std::deque<Payload> started;

Tensors Wait(const OpCall& call) {
  if (started.empty() || !started.front().Holds(call))
    Fail("no all_reduce_start with these operands is the oldest that is under way");
  const Payload bucket = std::move(started.front());
  started.pop_front();
  return bucket.Finish();
}

}  // namespace

ISOTRACE_EARLY const CustomOp kAllReduce(
    "iso::all_reduce(Tensor self, str reduce, *, str group)", Same,
    [](const OpCall& call) { return Payload(call).Finish(); }, kOrdered);
ISOTRACE_EARLY const CustomOp kAllGather("iso::all_gather(Tensor self, *, str group, int size)",
                                         Resized<true, false>,
                                         Exchange<Collective::Kind::kAllGather>, kOrdered);
ISOTRACE_EARLY const CustomOp
    kReduceScatter("iso::reduce_scatter(Tensor self, str reduce, *, str group, int size)",
                   Resized<false, true>, Exchange<Collective::Kind::kReduceScatter>, kOrdered);
ISOTRACE_EARLY const CustomOp kBroadcast("iso::broadcast(Tensor self, int root, *, str group)",
                                         Same, Exchange<Collective::Kind::kBroadcast>, kOrdered);
ISOTRACE_EARLY const CustomOp kAllToAll("iso::all_to_all(Tensor self, *, str group, int size)",
                                        Resized<true, true>, Exchange<Collective::Kind::kAllToAll>,
                                        kOrdered);

ISOTRACE_EARLY const CustomOp kAllReduceStart(
    "iso::all_reduce_start(Tensor[] tensors, str reduce, *, str group) -> Tensor[]",
    [](const Signature& call) {
      CheckOperands(call);
      return Types();
    },
    [](const OpCall& call) {
      started.emplace_back(call);
      return Tensors();
    },
    kOrdered);
ISOTRACE_EARLY const CustomOp
    kAllReduceWait("iso::all_reduce_wait(Tensor[] tensors, str reduce, *, str group) -> Tensor[]",
                   Same, Wait, kOrdered);

// Its effect keeps it from being folded into a constant.
ISOTRACE_EARLY const CustomOp kGroupRank(
    "iso::group_rank(str group)", [](const Signature&) { return Types{Type(DType::kInt64, {})}; },
    [](const std::string& group) {
      const Ranks ranks = RanksOf(group);
      return Tensor::FromVector<int64_t>({std::ranges::find(ranks, WorldRank()) - ranks.begin()},
                                         {});
    },
    kOrdered);

}  // namespace distributed

namespace {

using distributed::Transport;

// The ops reduce in the widest dtypes alone, so that a result is rounded once.
template <typename... Attributes>
Tensor Reduced(const Op& op, const Operand& x, std::string_view reduce,
               const Attributes&... attributes) {
  const DType dtype = x.dtype(), wide = dtype == DType::kFloat64 || IsComplex(dtype) ? dtype
                                        : IsFloating(dtype) ? DType::kFloat32
                                                            : DType::kInt64;
  if (dtype == DType::kUInt64 && (reduce == "max" || reduce == "min"))
    Fail("u64 has no ", reduce, " over ranks; use i64");
  return to({Apply(op, to(x, wide), std::string(reduce), attributes..., x.source()), x.source()},
            dtype);
}

}  // namespace

int64_t WorldRank() { return Transport::Current() == nullptr ? 0 : Transport::Current()->rank(); }

int64_t WorldSize() { return Transport::Current() == nullptr ? 1 : Transport::Current()->size(); }

ProcessGroup ProcessGroup::World() { return {"world", WorldSize()}; }

ProcessGroup ProcessGroup::Of(const std::vector<int64_t>& ranks) {
  if (ranks.empty()) Fail("a group needs a rank");
  return {absl::StrJoin(ranks, ","), std::ssize(ranks)};
}

void NameGroup(std::string_view name, const ProcessGroup& group) {
  const std::scoped_lock lock(distributed::GroupNames().mutex);
  distributed::GroupNames().groups[std::string(name)] = group.name;
}

Tensor all_reduce(const Operand& x, std::string_view reduce, const ProcessGroup& group) {
  return Reduced(distributed::kAllReduce, x, reduce, group.name);
}

Tensor all_gather(const Operand& x, const ProcessGroup& group) {
  return Apply(distributed::kAllGather, x, group.name, group.size);
}

Tensor reduce_scatter(const Operand& x, std::string_view reduce, const ProcessGroup& group) {
  return Reduced(distributed::kReduceScatter, x, reduce, group.name, group.size);
}

Tensor broadcast(const Operand& x, int64_t root, const ProcessGroup& group) {
  return Apply(distributed::kBroadcast, x, root, group.name);
}

Tensor all_to_all(const Operand& x, const ProcessGroup& group) {
  return Apply(distributed::kAllToAll, x, group.name, group.size);
}

}  // namespace isotrace
