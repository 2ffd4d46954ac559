// What one graph assumes about its sizes, and the examples that settle branches while it is traced.
#ifndef ISOTRACE_IR_SHAPE_ENV_H_
#define ISOTRACE_IR_SHAPE_ENV_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/ir/sym_int.h"

namespace isotrace {

// Comparisons of sizes go to the thread's current environment, and only it gains guards. Enclosing
// environments are read for examples and never written, which is what isolates traces' guards.
class ShapeEnv {
 public:
  // What a requirement that the guards do not imply leads to.
  enum class Policy : uint8_t {
    kCheckExamples,  // It fails if the examples break it, and becomes a guard otherwise.
    kDefer,          // It becomes a guard: the graph is a branch that the examples may never take.
    kRefuse,         // An error: the graph is being verified.
  };

  // Makes `env`, which may be null, the thread's current environment.
  class Scope {
   public:
    explicit Scope(ShapeEnv* env);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    ShapeEnv* previous_;
  };

  ShapeEnv();
  ShapeEnv(const ShapeEnv& other);
  ShapeEnv& operator=(const ShapeEnv&) = delete;
  ~ShapeEnv();

  static ShapeEnv* Current();

  void set_policy(Policy policy);
  // Lets this environment ask `enclosing` about the symbols that its examples mention.
  void set_enclosing(const ShapeEnv* enclosing);
  // Forgets the examples and the enclosing environment, and keeps the guards.
  void Close();

  // A new symbol named `prefix` and the first free number.
  Symbol NewSymbol(std::string_view prefix, Range range = {});
  // Makes `symbol` one of this environment's own. Throws if another has its name.
  void Adopt(const Symbol& symbol);
  bool Owns(const Symbol& symbol) const;
  // Whether this or an enclosing environment owns `symbol`.
  bool Sees(const Symbol& symbol) const;
  // `example` is an integer, or a size of the enclosing environment.
  void SetExample(const Symbol& symbol, SymInt example);

  // Adds a guard, unless it is implied already.
  void Assume(const SymBool& condition);
  const std::vector<SymBool>& guards() const;

  // The truth of `condition`, if the guards settle it.
  std::optional<bool> Known(const SymBool& condition) const;
  // The truth of `condition`, if the guards or the examples settle it.
  std::optional<bool> OnExamples(const SymBool& condition) const;
  // `size` in terms of the examples: an integer, unless it depends on a symbol without one.
  SymInt ExampleOf(const SymInt& size) const;
  // `size` rewritten with what the guards say, so that equal sizes tend to be the same expression.
  SymInt Simplify(const SymInt& size) const;

  // The work behind branching on a SymBool, and behind Expect.
  bool Decide(const SymBool& condition);
  bool Expect(const SymBool& condition);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace isotrace

#endif  // ISOTRACE_IR_SHAPE_ENV_H_
