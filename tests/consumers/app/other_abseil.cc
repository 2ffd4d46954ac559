// Uses an Abseil and a libstdc++ of its own, before and after the C program that links it.
#include <iostream>

#include "absl/status/status.h"

namespace {

const struct Greeter {
  Greeter() { std::cerr << absl::NotFoundError("before") << "\n"; }
  ~Greeter() { std::cerr << absl::NotFoundError("after") << "\n"; }
} kGreeter;

}  // namespace
