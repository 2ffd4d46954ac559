#include "isotrace/tests/cli/harness.h"

#include <sstream>

#include "gtest/gtest.h"
#include "isotrace/cli/commands.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {

std::string Isotrace(const Words& words, int status) {
  std::ostringstream out, errors;
  EXPECT_EQ(cli::Main({words.begin(), words.end()}, out, errors), status) << errors.str();
  if (status != 0) {
    EXPECT_EQ(out.str(), "");
  }
  return status == 0 ? out.str() : errors.str();
}

std::string Lookup() {
  return WriteFile("lookup.txt", R"(# Picks elements.
graph {
  symbol n in [1, 8]
  input x: f32[n]
  input at: i64[1]
  y = index_select(x, 0, at)
  z = mul(y, 2)
  return (z, n)
})");
}

std::string Inputs(const Named& tensors) {
  const std::string path = TempPath("in.safetensors");
  ThrowIfError(SaveSafetensors(path, {tensors}));
  return path;
}

Named Valid() { return {{"x", Floats({3, 4})}, {"at", isotrace::Ints({1})}}; }
std::string Out() { return TempPath("out.safetensors"); }
Named Results() { return ValueOrThrow(LoadSafetensors(Out())).tensors; }

std::string Accumulator(const std::string& module_path) {
  Module m;
  m.module_path = module_path;
  const std::string meta = Meta(kF32, {1});
  m.Return({m.Call("aten.add_.Tensor",
                   {{"self", m.Weight("buffer", "b_sum", meta, "sum", Floats({10}))},
                    {"other", m.Input("x", meta)}},
                   "y", meta)});
  return m.Save();
}

}  // namespace isotrace::exported
