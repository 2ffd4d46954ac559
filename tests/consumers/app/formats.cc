// Uses the public targets that runtime.cc does not. It writes files into the current folder.
#include <fstream>
#include <vector>

#include "absl/status/status.h"
#include "dlpack/dlpack.h"
#include "expect.h"
#include "isotrace/formats/dlpack.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/onnx.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/trace.h"
#include "isotrace/tracer/transforms.h"

using namespace isotrace;

int main() {
  const Tensor x = Tensor::FromVector<float>({1, 2, 3});
  const std::vector<float> slope = {2, 4, 6};
  const auto gradient = [](const Tensor& at) {
    return Grad([](const Tensor& v) { return sum(v * v); })(at);
  };

  Expect(Save("gradient.isotrace", ValueOrThrow(Trace(gradient, x))).ok());
  const Tensor y = ValueOrThrow(Load("gradient.isotrace")).Call({x})[0];
  Expect(y.ToVector<float>() == slope);

  Expect(SaveNpy("y.npy", y).ok());
  Expect(ValueOrThrow(LoadNpy("y.npy")).ToVector<float>() == slope);
  Expect(SaveSafetensors("y.safetensors", {.tensors = {{"y", y}}}).ok());
  Expect(ValueOrThrow(LoadSafetensors("y.safetensors")).tensors.at("y").ToVector<float>() == slope);
  Expect(absl::IsNotFound(LoadPt2("missing.pt2").status()));

  // y = Neg(x), for an x of f32[3].
  std::ofstream("neg.onnx") << "\10\10:#\n\13\n\1x\22\1y\"\3Neg"
                               "Z\17\n\1x\22\n\n\10\10\1\22\4\n\2\10\3b\3\n\1yB\2\20\15";
  Expect(ValueOrThrow(LoadOnnx("neg.onnx")).Call({x})[0].ToVector<float>() ==
         std::vector<float>{-1, -2, -3});

  DLManagedTensorVersioned* const shared = ValueOrThrow(ToDLPack(y));
  Expect(shared->dl_tensor.data == y.data());
  Expect(ValueOrThrow(FromDLPack(shared)).data() == y.data());
}
