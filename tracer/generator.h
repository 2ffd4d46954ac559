// The source of the keys that random ops draw their numbers from.
#ifndef ISOTRACE_TRACER_GENERATOR_H_
#define ISOTRACE_TRACER_GENERATOR_H_

#include <atomic>
#include <cstdint>

namespace isotrace {

// A seed and a counter. Each random op takes the next key, and its numbers depend on that key
// alone, so one seed gives the same numbers eager, replayed and compiled, at any thread count.
class Generator {
 public:
  constexpr explicit Generator(uint64_t seed = 0, uint64_t counter = 0)
      : seed_(seed), counter_(counter) {}

  // The innermost GeneratorScope's on this thread, or else the one that the process shares.
  static Generator& Current();

  uint64_t seed() const { return seed_; }
  // The number of keys drawn since seeding.
  uint64_t counter() const { return counter_; }
  void Seed(uint64_t seed);
  int64_t NextKey();

 private:
  std::atomic<uint64_t> seed_;
  std::atomic<uint64_t> counter_;
};

// Makes this thread draw from `generator` while it lives.
class GeneratorScope {
 public:
  explicit GeneratorScope(Generator& generator);
  GeneratorScope(const GeneratorScope&) = delete;
  GeneratorScope& operator=(const GeneratorScope&) = delete;
  ~GeneratorScope();

 private:
  Generator* previous_;
};

// Seeds the current generator. Throws inside a trace, whose graph could not repeat it.
void manual_seed(uint64_t seed);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_GENERATOR_H_
