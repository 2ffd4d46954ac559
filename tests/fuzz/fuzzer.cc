// libFuzzer's entry points for the target ISOTRACE_FUZZ_TARGET. tests/fuzz/run starts it.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "isotrace/tests/fuzz/exercise.h"
#include "isotrace/tests/fuzz/targets.h"

namespace {

using isotrace::fuzz::Target;

const Target& ThisTarget() {
  return *std::ranges::find(isotrace::fuzz::Targets(), ISOTRACE_FUZZ_TARGET, &Target::name);
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

// With ISOTRACE_WRITE_SEEDS set to a folder, it only writes the seeds there.
int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* folder = std::getenv("ISOTRACE_WRITE_SEEDS");
  if (folder == nullptr) return 0;
  int count = 0;
  for (const std::string& seed : isotrace::fuzz::Seeds(ThisTarget().name)) {
    std::ofstream(absl::StrCat(folder, "/seed-", count++), std::ios::binary) << seed;
  }
  std::exit(0);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    ThisTarget().run({reinterpret_cast<const char*>(data), size});
  } catch (const isotrace::fuzz::Finding& finding) {
    std::cerr << "ERROR: finding: " << finding.message << "\n";
    std::abort();
  }
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 5 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const std::string changed = ThisTarget().mutate({data, data + size}, random);
  return changed.copy(reinterpret_cast<char*>(data), capacity);
}

}  // extern "C"
