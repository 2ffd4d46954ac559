// Tensors that belong to one run of a trace or a transform.
#ifndef ISOTRACE_TRACER_LEVEL_H_
#define ISOTRACE_TRACER_LEVEL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <thread>

#include "isotrace/ir/op.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace {

namespace internal {
struct LevelState;
}  // namespace internal

// A mode that follows values hands out handles: tensors with an identity of their own, each
// standing for an inner tensor that the modes below understand. What the mode knows of a handle is
// in a table of its own, at the handle's slot. A handle that outlives its level turns back into its
// inner tensor where that means the same, and is otherwise an error to use.
class Level {
 public:
  enum class Kind : uint8_t {
    kTransparent,  // A handle has its inner tensor's value, as on a gradient tape.
    kTrace,        // The same, if there is an inner tensor, but it cannot be read while tracing.
    kOpaque,       // The inner tensor means something else, such as a whole batch.
  };

  // `name`, such as "Grad", is a string literal for messages.
  Level(const char* name, Kind kind);
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level();

  // `op` is what made the value, or null for an argument.
  Tensor Wrap(Type type, Tensor inner, size_t slot, const Op* op = nullptr) const;

  // Throws for a value that was computed from this level's handles out of its sight.
  bool Owns(const Tensor& tensor) const;
  // Of a handle that this level owns.
  static size_t Slot(const Tensor& handle);
  // The inner tensor of a handle that this level owns, and any other tensor itself.
  const Tensor& Unwrap(const Tensor& tensor) const;

 private:
  std::shared_ptr<internal::LevelState> state_;
};

// Whether `tensor` stands for a value of a trace or a transform that is still running.
bool IsLiveHandle(const Tensor& tensor);

// `tensor` without the handles of levels that have ended. Throws if that leaves nothing to use.
// Dispatch does this to operands; a transform does it to its arguments and its function's results.
const Tensor& Revive(const Tensor& tensor);

namespace internal {

struct LevelState {
  const char* name;
  Level::Kind kind;
  std::thread::id thread = std::this_thread::get_id();
  std::atomic<bool> running = true;
};

struct Handle : TensorImpl {
  static Tensor Make(std::shared_ptr<const LevelState> level, Type type, Tensor inner, size_t slot,
                     const Op* op);

  std::shared_ptr<const LevelState> level;
  Tensor inner;
  size_t slot = 0;
  const Op* op = nullptr;
  std::source_location source;
};

// Throws if a running trace must not see the data of `tensor`, or if a level hides it.
void CheckReadable(const Tensor& tensor);

// Marks a `result` that a back end computed straight from the handle `input`, on another thread or
// in an isolated trace. It is usable, but the handle's level would take it for a constant.
Tensor MarkUnseen(Tensor result, const Tensor& input, const Op& op);

}  // namespace internal
}  // namespace isotrace

#endif  // ISOTRACE_TRACER_LEVEL_H_
