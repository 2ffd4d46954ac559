// Seeded calls of every op, and the transforms of them that the property tests compare.
#ifndef ISOTRACE_TESTS_TRANSFORMS_CASES_H_
#define ISOTRACE_TESTS_TRANSFORMS_CASES_H_

#include <cstdint>
#include <functional>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "isotrace/tracer/transforms.h"

namespace isotrace {

using Values = std::vector<Tensor>;
using Function = std::function<Values(const Values&)>;

struct Example {
  // Each run starts from one state of the generator.
  Values Run() const { return RunOn(inputs); }
  Values RunOn(const Values& others) const;

  Values inputs;
  Function f;
};

// Shapes and attributes come from one seed and elements from another, so that the examples of a
// batch can differ in their elements alone.
class Draw {
 public:
  Draw(uint32_t form, uint32_t elements) : form_(form), elements_(elements) {}

  // In [low, high].
  int64_t Int(int64_t low, int64_t high);
  bool Coin() { return Int(0, 1) == 1; }
  Shape Sizes(int64_t min_rank = 0, int64_t max_rank = 3);
  // A shape that broadcasts to `shape`.
  Shape Within(const Shape& shape);
  // A dimension of `x`, perhaps counted from the end, and any set of them.
  int64_t DimOf(const Tensor& x);
  Dims DimsOf(const Tensor& x);

  // Of f64.
  Tensor Real(const Shape& shape, double low = -2, double high = 2);
  Tensor Index(const Shape& shape, const SymInt& limit);
  Tensor Mask(const Shape& shape) { return Real(shape) > 0; }
  // Undefined for a value that is not floating.
  Values Like(const Values& values);

 private:
  std::mt19937 form_, elements_;
};

struct Case {
  std::string name;
  std::function<Example(Draw&)> make;

  friend std::ostream& operator<<(std::ostream& out, const Case& c) { return out << c.name; }
};

std::vector<Case> PrimitiveCases();
std::vector<Case> CompositeCases();
std::vector<Case> CoreOpCases();
std::vector<Case> LayerCases();
std::vector<Case> MathCases();
std::vector<Case> ControlFlowCases();
std::vector<Case> AllCases();

bool IsFloatingTensor(const Tensor& x);

// Functions of the same inputs that give derivatives in all the floating ones. The tangents and
// cotangents are functions of the values, so they are differentiated, batched and sized with them.
Function Pulled(Function f);
Function Pushed(Function f);

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_TRANSFORMS_CASES_H_
