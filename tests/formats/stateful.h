// A small exported model with state, for the tests of the bindings.
#ifndef ISOTRACE_TESTS_FORMATS_STATEFUL_H_
#define ISOTRACE_TESTS_FORMATS_STATEFUL_H_

#include <string>

#include "isotrace/tests/formats/exported.h"

namespace isotrace::exported {

// For x of f32[2]: `total += x`, from [10, 20], and the result is 2 * total. With `changes_input`
// it also negates x in place. Returns the archive's path.
inline std::string SaveAccumulator(bool changes_input = false) {
  Module model;
  const std::string total =
      model.Weight("buffer", "total", F32({2}), "total", Tensor::FromVector<float>({10, 20}));
  const std::string x = model.Input("x", F32({2}));
  const std::string sum =
      model.Call("aten.add_.Tensor", {{"self", total}, {"other", x}}, "sum", F32({2}));
  if (changes_input) model.Call("aten.neg_.default", {{"self", x}}, "negated", F32({2}));
  model.Return(
      {model.Call("aten.mul.Tensor", {{"self", sum}, {"other", Int(2)}}, "twice", F32({2}))});
  return model.Save();
}

}  // namespace isotrace::exported

#endif  // ISOTRACE_TESTS_FORMATS_STATEFUL_H_
