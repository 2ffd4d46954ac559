// Takes what a reader has accepted on into Compile and Run.
#ifndef ISOTRACE_TESTS_FUZZ_EXERCISE_H_
#define ISOTRACE_TESTS_FUZZ_EXERCISE_H_

#include <string>

#include "isotrace/tracer/program.h"

namespace isotrace::fuzz {

// A fault of ours. It is no std::exception, so that nothing turns it into a Status.
struct Finding {
  std::string message;
};

// Whether `status` is OK. Throws a Finding for an error that no input should cause.
bool Accepted(const absl::Status& status);

// Runs `program` on small inputs, compiled and on the reference kernels. Throws a Finding if the
// two differ in a way that rounding does not explain. Returns whether both gave results.
bool Exercise(const Program& program);

}  // namespace isotrace::fuzz

#endif  // ISOTRACE_TESTS_FUZZ_EXERCISE_H_
