// Runs a nesting with the library's own ops, transforms and control flow.
#ifndef ISOTRACE_TESTS_NESTING_SUBJECT_H_
#define ISOTRACE_TESTS_NESTING_SUBJECT_H_

#include <cstdint>

#include "isotrace/tests/nesting/evaluate.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::nesting {

enum class UnusedTraces : uint8_t { kMake, kLeaveOut };

// The function refers to `body`.
Function<Tensor> AsFunction(const Body& body, UnusedTraces unused);

}  // namespace isotrace::nesting

#endif  // ISOTRACE_TESTS_NESTING_SUBJECT_H_
