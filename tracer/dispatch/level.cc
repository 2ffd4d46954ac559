#include "isotrace/tracer/level.h"

#include <limits>

#include "isotrace/ir/error.h"
#include "isotrace/ir/node.h"
#include "isotrace/tracer/origin.h"

namespace isotrace {
namespace {

using internal::Handle;

constexpr size_t kUnseen = std::numeric_limits<size_t>::max();

// "f32[2], made by sin at model.cc:12,".
std::string Describe(const Handle& handle) {
  const std::string place = ToString(handle.source);
  return absl::StrCat(handle.type,
                      handle.op != nullptr ? ", made by " + handle.op->name() : ", an argument",
                      place.empty() ? "" : " at " + place, ",");
}

[[noreturn]] void FailEscaped(const Handle& handle) {
  Fail("the tensor ", Describe(handle), " escaped from a ", handle.level->name,
       " that has ended. Return it from the function instead");
}

bool HasLevel(const Tensor& tensor, const internal::LevelState* level) {
  const Handle* handle = tensor.handle();
  while (handle != nullptr && handle->level.get() != level) handle = handle->inner.handle();
  return handle != nullptr;
}

}  // namespace

Tensor Handle::Make(std::shared_ptr<const LevelState> level, Type type, Tensor inner, size_t slot,
                    const Op* op) {
  auto made = std::make_shared<Handle>();
  made->type = std::move(type);
  made->handle = made.get();
  made->level = std::move(level);
  made->inner = std::move(inner);
  made->slot = slot;
  made->op = op;
  if (op != nullptr) made->source = CurrentSource();
  return Tensor(std::move(made));
}

Level::Level(const char* name, Kind kind)
    : state_(std::make_shared<internal::LevelState>(name, kind)) {}

Level::~Level() { state_->running = false; }

Tensor Level::Wrap(Type type, Tensor inner, size_t slot, const Op* op) const {
  return Handle::Make(state_, std::move(type), std::move(inner), slot, op);
}

bool Level::Owns(const Tensor& tensor) const {
  const Handle* handle = tensor.handle();
  if (handle == nullptr || handle->level != state_) return false;
  if (handle->slot == kUnseen) {
    Fail("the tensor ", Describe(*handle), " depends on values of this ", state_->name,
         " but was computed out of its sight: on another thread, or inside an isolated trace");
  }
  return true;
}

size_t Level::Slot(const Tensor& handle) { return handle.handle()->slot; }

const Tensor& Level::Unwrap(const Tensor& tensor) const {
  return Owns(tensor) ? tensor.handle()->inner : tensor;
}

bool IsLiveHandle(const Tensor& tensor) { return Revive(tensor).handle() != nullptr; }

const Tensor& Revive(const Tensor& tensor) {
  const Handle* handle = tensor.handle();
  if (handle == nullptr || handle->level->running) return tensor;
  if (handle->level->kind == Level::Kind::kOpaque || !handle->inner.defined()) FailEscaped(*handle);
  return Revive(handle->inner);
}

void internal::CheckReadable(const Tensor& tensor) {
  const Handle* handle = Revive(tensor).handle();
  if (handle == nullptr) return;
  const LevelState& level = *handle->level;
  if (level.kind == Level::Kind::kOpaque) {
    Fail("cannot read the tensor ", Describe(*handle), " inside ", level.name,
         ". Use Cond or where() to branch on it");
  }
  if (level.kind == Level::Kind::kTrace && level.thread == std::this_thread::get_id()) {
    Fail("cannot read the tensor ", Describe(*handle),
         " while it is traced: the graph would freeze this one value. Use Cond to branch on data, "
         "or item(x) to use an integer as a size");
  }
  CheckReadable(handle->inner);
}

Tensor internal::MarkUnseen(Tensor result, const Tensor& input, const Op& op) {
  const Handle* handle = input.handle();
  if (handle == nullptr) return result;
  result = MarkUnseen(std::move(result), handle->inner, op);
  if (HasLevel(result, handle->level.get())) return result;
  Type type = result.type();
  return Handle::Make(handle->level, std::move(type), std::move(result), kUnseen, &op);
}

}  // namespace isotrace
