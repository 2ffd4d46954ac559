#include "isotrace/runtime/execute/workspace.h"

#include <utility>

namespace isotrace::runtime {

std::byte* Workspace::Arena(size_t bytes) {
  if (arena.size() < bytes) {
    // Free the old one first, to keep the peak down.
    arena = Memory();
    arena = Memory(bytes);
  }
  return arena.data();
}

WorkspacePool::Lease::Lease(WorkspacePool& pool) : pool_(pool) {
  const std::scoped_lock lock(pool.mutex_);
  workspace_ = pool.idle_ ? std::move(pool.idle_) : std::make_unique<Workspace>();
  pool.idle_ = std::move(workspace_->next_idle);
}

WorkspacePool::Lease::~Lease() {
  workspace_->tensors.clear();
  const std::scoped_lock lock(pool_.mutex_);
  workspace_->next_idle = std::move(pool_.idle_);
  pool_.idle_ = std::move(workspace_);
}

}  // namespace isotrace::runtime
