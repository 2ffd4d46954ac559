// Seeded calls that fit an op's schema and little else, as a model file may make.
#ifndef ISOTRACE_TESTS_SUPPORT_WILD_CALLS_H_
#define ISOTRACE_TESTS_SUPPORT_WILD_CALLS_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <random>
#include <string>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/program.h"

namespace isotrace {

class WildCalls {
 public:
  explicit WildCalls(uint64_t seed = 1);

  // Most arguments are tame and alike, so that a wild one among them gets past the first checks.
  OpCall Next(const Op& op);
  // Changes one argument of a call, often only a little.
  OpCall Mutated(OpCall call);

  bool OneIn(size_t count) { return Below(count) == 0; }

 private:
  int64_t Below(size_t count) { return static_cast<int64_t>(random_() % count); }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  int64_t Integer();
  double Real();
  Scalar Number();
  int64_t Length();
  DType AnyDType();
  Shape AnyShape();
  Shape Nearby(Shape shape);
  Tensor Filled(DType dtype, const Shape& shape);
  Tensor AnyTensor(const std::string& name);
  std::string Word(const std::string& name);
  Attr Attribute(const Param& param);

  std::mt19937_64 random_;
  std::shared_ptr<const Program> body_;
  Shape shape_;
  DType dtype_ = DType::kFloat32;
  int64_t length_ = 0;
};

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_SUPPORT_WILD_CALLS_H_
