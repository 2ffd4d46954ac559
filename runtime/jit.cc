#include "isotrace/runtime/jit.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "isotrace/ir/graph/bindings.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/level.h"

namespace isotrace::internal {
namespace {

constexpr size_t kReasonsKept = 64;
// Beyond this many sets of sizes an entry forgets them, and checks its guards again.
constexpr size_t kSizesKept = 1024;

// The arguments' dtypes and sizes as one hashable value.
using Sizes = std::vector<int64_t>;

Sizes SizesOf(const std::vector<Tensor>& leaves) {
  Sizes sizes;
  for (const Tensor& leaf : leaves) {
    sizes.push_back(static_cast<int64_t>(leaf.dtype()));
    sizes.push_back(leaf.type().is_number() ? -1 : leaf.dim());
    // A number that is no integer is a constant of the trace.
    if (leaf.type().is_number() && leaf.dtype() != DType::kInt64)
      sizes.push_back(std::bit_cast<int64_t>(leaf.type().number().ToDouble()));
    leaf.type().ForEachSize([&](const SymInt& size) { sizes.push_back(size.value()); });
  }
  return sizes;
}

Shape ShapeOrValue(const Type& type) {
  Shape sizes;
  type.ForEachSize([&](const SymInt& size) { sizes.push_back(size); });
  return sizes;
}

bool HasGuardedSubgraph(const Graph& graph) {
  for (const Node& node : graph) {
    for (const Attr& attr : node.attrs()) {
      if (!attr.is_graph()) continue;
      if (!attr.graph()->guards().empty() || HasGuardedSubgraph(*attr.graph())) return true;
    }
  }
  return false;
}

struct Entry {
  const std::type_info* type;
  Executable executable;
  Sizes example;
  // The guards of a subgraph are checked only when it runs, so a run may yet refuse the sizes.
  bool may_refuse;
  absl::flat_hash_set<Sizes> accepted;  // Under the cache's mutex.

  const Program& program() const { return executable.program(); }
  bool HasStructure(const std::type_info& other, const FlatTree& arguments) const {
    return *type == other && program().argument_structure() == arguments.spec;
  }
  absl::Status CheckSizes(const FlatTree& arguments) const {
    OperandTypes types;
    for (const Tensor& leaf : arguments.leaves) types.push_back(leaf.type());
    return Catch([&] { Bindings(program().graph(), types).CheckGuards(); });
  }
};
using EntryPtr = std::shared_ptr<Entry>;

// One call's search for an entry.
struct Request {
  const std::type_info& type;
  FlatTree arguments;
  Sizes sizes;
  std::vector<EntryPtr> refused;
  std::string refusal;
};

}  // namespace

struct JitCache::State {
  EntryPtr Find(const Request& request);
  EntryPtr Add(const Request& request, FlatFunction function);
  std::string Reason(const Request& request) const;
  TraceOptions OptionsFor(const Request& request) const;

  JitOptions options;
  // Held while tracing and compiling, so that threads which miss together compile once. Calls that
  // hit never take it.
  std::timed_mutex tracing;
  mutable std::mutex mutex;
  std::vector<EntryPtr> entries;  // The most recently used first.
  JitStatistics statistics;
};

EntryPtr JitCache::State::Find(const Request& request) {
  const std::scoped_lock lock(mutex);
  const auto is_candidate = [&](const EntryPtr& entry) {
    return !std::ranges::count(request.refused, entry) &&
           entry->HasStructure(request.type, request.arguments);
  };
  auto found = std::ranges::find_if(entries, [&](const EntryPtr& entry) {
    return entry->accepted.contains(request.sizes) && is_candidate(entry);
  });
  if (found == entries.end()) {
    found = std::ranges::find_if(entries, [&](const EntryPtr& entry) {
      return is_candidate(entry) && entry->CheckSizes(request.arguments).ok();
    });
    if (found == entries.end()) return nullptr;
    if ((*found)->accepted.size() >= kSizesKept) (*found)->accepted.clear();
    (*found)->accepted.insert(request.sizes);
  }
  std::rotate(entries.begin(), found, found + 1);
  return entries.front();
}

std::string JitCache::State::Reason(const Request& request) const {
  const std::scoped_lock lock(mutex);
  if (!request.refusal.empty()) return request.refusal;
  if (entries.empty()) return "nothing is compiled yet";
  for (const EntryPtr& entry : entries) {
    if (entry->HasStructure(request.type, request.arguments))
      return std::string(entry->CheckSizes(request.arguments).message());
  }
  const TreeSpec& before = entries.front()->program().argument_structure();
  if (before == request.arguments.spec) return "the arguments have other C++ types";
  return absl::StrCat("the arguments were ", before.ToString(), ", and are now ",
                      request.arguments.spec.ToString());
}

// A size is dynamic once it has differed from that of an earlier trace of the same structure.
TraceOptions JitCache::State::OptionsFor(const Request& request) const {
  TraceOptions trace{.mode = options.dynamic ? TraceMode::kSymbolic : TraceMode::kFake,
                     .names = options.names};
  if (options.dynamic) return trace;
  const std::scoped_lock lock(mutex);
  const std::vector<std::string> names = PlaceholderNames(request.arguments.spec, options.names);
  for (size_t i = 0; i < names.size(); ++i) {
    const Shape sizes = ShapeOrValue(request.arguments.leaves[i].type());
    std::vector<Dim> dims(sizes.size());
    for (const EntryPtr& entry : entries) {
      if (!entry->HasStructure(request.type, request.arguments)) continue;
      const Shape before = ShapeOrValue(entry->program().graph().placeholders()[i]->type());
      for (size_t dim = 0; dim < sizes.size() && before.size() == sizes.size(); ++dim) {
        if (!before[dim].Is(sizes[dim]))
          dims[dim] = Dim::Dynamic(sizes[dim] < 0 ? Range::All() : Range());
      }
    }
    if (std::ranges::any_of(dims, &Dim::dynamic))
      trace.dims.emplace_back(names[i], std::move(dims));
  }
  return trace;
}

EntryPtr JitCache::State::Add(const Request& request, FlatFunction function) {
  std::unique_lock one_at_a_time(tracing, std::defer_lock);
  while (!one_at_a_time.try_lock_for(std::chrono::milliseconds(5))) ThrowIfStopped();
  if (EntryPtr entry = Find(request)) return entry;
  std::string reason = Reason(request);
  const TraceOptions trace = OptionsFor(request);
  absl::StatusOr<Program> program = absl::UnknownError("");
  if (!trace.dims.empty())
    program = Catch([&] { return TraceFlat(trace, request.arguments, function); });
  // Going dynamic was our choice, so a function that only traces at static sizes must still work.
  if (!program.ok())
    program = TraceFlat({.mode = trace.mode, .names = trace.names}, request.arguments, function);
  auto entry = std::make_shared<Entry>(Entry{&request.type,
                                             ValueOrThrow(Compile(*program, options.compile)),
                                             request.sizes,
                                             HasGuardedSubgraph(program->graph()),
                                             {request.sizes}});

  const std::scoped_lock lock(mutex);
  ++statistics.traces;
  if (statistics.reasons.size() == kReasonsKept)
    statistics.reasons.erase(statistics.reasons.begin());
  statistics.reasons.push_back(std::move(reason));
  // A value of another thread's trace will not be the same on a later call.
  if (std::ranges::none_of(program->captures(), IsLiveHandle))
    entries.insert(entries.begin(), entry);
  if (entries.size() > options.capacity) entries.pop_back();
  return entry;
}

JitCache::JitCache(JitOptions options) : state_(std::make_unique<State>(std::move(options))) {}
JitCache::~JitCache() = default;

bool JitCache::MustInline(const std::vector<Tensor>& leaves) {
  return AnyModeActive() || std::ranges::any_of(leaves, [](const Tensor& leaf) {
           return IsLiveHandle(leaf) || !leaf.has_data();
         });
}

FlatTree JitCache::Call(const std::type_info& type, FlatTree arguments, FlatFunction function,
                        absl::FunctionRef<void()> release) {
  for (Tensor& leaf : arguments.leaves) {
    if (leaf.handle() != nullptr) leaf = Tensor(Revive(leaf));
  }
  Sizes sizes = SizesOf(arguments.leaves);
  Request request{type, std::move(arguments), std::move(sizes)};
  while (true) {
    EntryPtr entry = state_->Find(request);
    if (entry == nullptr) entry = state_->Add(request, function);
    if (!entry->may_refuse || entry->example == request.sizes) {
      release();
      return {ValueOrThrow(entry->executable.Run(std::move(request.arguments.leaves))),
              entry->program().result_structure()};
    }
    absl::StatusOr<std::vector<Tensor>> results = entry->executable.Run(request.arguments.leaves);
    if (!absl::IsFailedPrecondition(results.status()))
      return {ValueOrThrow(std::move(results)), entry->program().result_structure()};
    request.refusal = absl::StrCat("in a subgraph, ", results.status().message());
    request.refused.push_back(std::move(entry));
  }
}

JitStatistics JitCache::statistics() const {
  const std::scoped_lock lock(state_->mutex);
  JitStatistics statistics = state_->statistics;
  statistics.cached = state_->entries.size();
  return statistics;
}

}  // namespace isotrace::internal
