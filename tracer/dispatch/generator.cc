#include "isotrace/tracer/generator.h"

#include <utility>

#include "isotrace/ir/error.h"
#include "isotrace/ir/shape_env.h"

namespace isotrace {
namespace {

constinit Generator shared_generator;
constinit thread_local Generator* scoped_generator = nullptr;

// SplitMix64's finaliser: a bijection in which each input bit reaches every output bit.
uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

}  // namespace

Generator& Generator::Current() {
  return scoped_generator != nullptr ? *scoped_generator : shared_generator;
}

void Generator::Seed(uint64_t seed) {
  seed_ = seed;
  counter_ = 0;
}

int64_t Generator::NextKey() {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return static_cast<int64_t>(Scramble(Scramble(seed_) + kGoldenRatio * ++counter_));
}

GeneratorScope::GeneratorScope(Generator& generator)
    : previous_(std::exchange(scoped_generator, &generator)) {}
GeneratorScope::~GeneratorScope() { scoped_generator = previous_; }

void manual_seed(uint64_t seed) {
  if (ShapeEnv::Current() != nullptr) {
    Fail("manual_seed cannot be traced. Seed the generator before calling the program");
  }
  Generator::Current().Seed(seed);
}

}  // namespace isotrace
