// The ops that PT2E and torchao leave in a model.
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/status.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {
namespace {

using testing::HasSubstr;

std::string Float(const char* value) { return Literal("float", value); }
std::string Dtype(int number) { return Literal("scalar_type", std::to_string(number)); }

TEST(Pt2Quantized, ATensorRoundsToEvenAndSaturates) {
  Module m;
  const auto with = [](const std::string& input) -> Module::Arguments {
    return {{"input", input},      {"scale", Float("0.5")}, {"zero_point", Int(3)},
            {"quant_min", Int(0)}, {"quant_max", Int(127)}, {"dtype", Dtype(kU8)}};
  };
  const std::string bytes = m.Call("quantized_decomposed.quantize_per_tensor.default",
                                   with(m.Input("x", F32({4}))), "q", Meta(kU8, {4}));
  m.Return(
      {m.Call("quantized_decomposed.dequantize_per_tensor.default", with(bytes), "y", F32({4}))});
  const Program program = Verified(LoadPt2(m.Save()));
  EXPECT_TRUE(Near(program.Call({Floats({0.25, 0.75, -9, 1000})})[0], Floats({0, 1, -1.5, 62})));
  EXPECT_THAT(OpNames(program), HasSubstr("dequantize"));
}

TEST(Pt2Quantized, ChannelsLieAlongTheirAxis) {
  Module m;
  m.Return({m.Call("quantized_decomposed.dequantize_per_channel.default",
                   {{"input", m.Input("q", Meta(kI8, {2, 2}))},
                    {"scales", m.Input("s", Meta(kF64, {2}))},
                    {"zero_points", m.Input("z", Meta(kI64, {2}))},
                    {"axis", Int(0)},
                    {"quant_min", Int(-128)},
                    {"quant_max", Int(127)},
                    {"dtype", Dtype(kI8)}},
                   "y", F32({2, 2}))});
  const std::vector<Tensor> inputs = {to(Floats({1, 2, 3, -128}, {2, 2}), DType::kInt8),
                                      to(Floats({10, 2}), DType::kFloat64), isotrace::Ints({0, 1})};
  EXPECT_TRUE(Near(Verified(LoadPt2(m.Save())).Call(inputs)[0], Floats({10, 20, 4, -258}, {2, 2})));
}

TEST(Pt2Quantized, EachBlockGetsAGridThatHoldsZero) {
  Module m;
  const std::string x = m.Input("x", F32({1, 4})), block = Ints({1, 2});
  const std::string scale = m.Declare("scale", F32({1, 2})),
                    zero = m.Declare("zero", Meta(kI32, {1, 2}));
  m.Node("torchao.choose_qparams_affine.default",
         {{"input", x},
          {"mapping_type", Literal("string", R"("ASYMMETRIC")")},
          {"block_size", block},
          {"target_dtype", Dtype(kI8)}},
         {scale, zero});
  const std::string bytes = m.Call("torchao.quantize_affine.default",
                                   {{"input", x},
                                    {"block_size", block},
                                    {"scale", scale},
                                    {"zero_point", zero},
                                    {"output_dtype", Dtype(kI8)}},
                                   "q", Meta(kI8, {1, 4}));
  m.Return({scale, bytes,
            m.Call("torchao.dequantize_affine.default",
                   {{"input", bytes},
                    {"block_size", block},
                    {"scale", scale},
                    {"zero_point", zero},
                    {"input_dtype", Dtype(kI8)}},
                   "y", F32({1, 4}))});
  EXPECT_TRUE(
      Near(Verified(LoadPt2(m.Save())).Call({Floats({10.2, 255, -410, 100}, {1, 4})}),
           {Floats({1, 2}, {1, 2}), to(Floats({-118, 127, -128, 127}, {1, 4}), DType::kInt8),
            Floats({10, 255, -410, 100}, {1, 4})}));
}

TEST(Pt2Quantized, ATensorSubclassIsRefusedWithTheWayOut) {
  Module m;
  m.Return({m.Call("export.access_subclass_inner_tensor.default",
                   {{"src_subclass_tensor", m.Input("w", F32({1}))}}, "y", F32({1}))});
  EXPECT_ERROR(LoadPt2(m.Save()), "torch.export.save(exported.run_decompositions({}), path)");
}

}  // namespace
}  // namespace isotrace::exported
