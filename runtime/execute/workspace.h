// The memory that one run has to itself. It is kept for later runs, which then allocate nothing.
#ifndef ISOTRACE_RUNTIME_EXECUTE_WORKSPACE_H_
#define ISOTRACE_RUNTIME_EXECUTE_WORKSPACE_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "isotrace/runtime/execute/bounded_cache.h"
#include "isotrace/runtime/memory/memory.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::runtime {

struct Workspace {
  // At least that many bytes, with no promise about their contents.
  std::byte* Arena(size_t bytes);

  Memory arena;
  CacheKey key;
  std::vector<Tensor> tensors;  // Those that pass between stages.
  std::vector<void*> bases;
  std::unique_ptr<Workspace> next_idle;
};

// Keeps one workspace for each run that has been in progress at the same time. Thread-safe.
class WorkspacePool {
 public:
  // When it ends, the workspace lets go of its tensors.
  class Lease {
   public:
    explicit Lease(WorkspacePool& pool);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Workspace& operator*() const { return *workspace_; }

   private:
    WorkspacePool& pool_;
    std::unique_ptr<Workspace> workspace_;
  };

 private:
  std::mutex mutex_;
  std::unique_ptr<Workspace> idle_;
};

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_EXECUTE_WORKSPACE_H_
