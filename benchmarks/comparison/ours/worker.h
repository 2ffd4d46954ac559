// Our side of a comparison: the counterpart of ../worker.py, which describes the requests.
#ifndef ISOTRACE_BENCHMARKS_COMPARISON_OURS_WORKER_H_
#define ISOTRACE_BENCHMARKS_COMPARISON_OURS_WORKER_H_

#include <functional>
#include <map>
#include <string>

#include "isotrace/tracer/tensor.h"

namespace isotrace::comparison {

struct Task {
  // The row's name up to its slash.
  std::string model;
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> settings;
};

struct Prepared {
  // What is compared with the rivals' results.
  Tensor result;
  // What is timed.
  std::function<void()> call;
  std::map<std::string, std::string> facts;
};

// Each suite's program defines this, and links the main function that serves requests with it.
// It throws on failure.
Prepared Prepare(const Task& task);

}  // namespace isotrace::comparison

#endif  // ISOTRACE_BENCHMARKS_COMPARISON_OURS_WORKER_H_
