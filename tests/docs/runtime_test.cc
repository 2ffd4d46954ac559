// The code of the pages on running models, and on their files.
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <numbers>
#include <optional>
#include <stop_token>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "isotrace/distributed/data_parallel.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/dlpack.h"
#include "isotrace/formats/onnx.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/runtime/jit.h"
#include "isotrace/runtime/runner.h"
#include "isotrace/tests/docs/example.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/formats/onnx_model.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/fourier.h"
#include "isotrace/tracer/ops/linalg.h"
#include "isotrace/tracer/optimizers.h"
#include "isotrace/tracer/transforms.h"

namespace {

using namespace isotrace;

// Over vectors of any length.
Program Doubling() {
  return ValueOrThrow(Program::Parse("graph { input x: f32[n]  y = mul(x, 2)  return (y) }"));
}

TEST_F(Example, Compiling) {
  const Tensor ids = Ints({5, 6}), mask = Ints({1, 0});
  const Program program =
      TraceList([](const List& in) { return List{in[0] * in[1]}; }, {ids, mask});
  absl::StatusOr<Executable> model = Compile(program, {.threads = 4});
  absl::StatusOr<std::vector<Tensor>> outputs = model->Run({ids, mask});
  EXPECT_TRUE(Near(ValueOrThrow(outputs), {Ints({5, 0})}));
}

TEST_F(Example, Quantising) {
  const Tensor weight = ones({32, 32}), x = ones({1, 32});
  const Program program =
      TraceList([&](const List& in) { return List{linear(in[0], weight)}; }, {x});
  absl::StatusOr<Executable> model = Compile(program, {.compute = CompileOptions::Compute::kInt8,
                                                       .weights = CompileOptions::Weights::kInt4});
  EXPECT_LT(amax(abs(ValueOrThrow(model->Run({x}))[0] - 32)).item<float>(), 32 * 0x1p-7);

  const Program small = ValueOrThrow(QuantizeWeights(program, CompileOptions::Weights::kInt4));
  ThrowIfError(Save("model.isotrace", small));
  EXPECT_LT(std::filesystem::file_size("model.isotrace"), 32 * 32 * sizeof(float) / 2);
}

TEST_F(Example, Donating) {
  const Executable step = ValueOrThrow(Compile(Doubling()));
  List state = {Floats({1, 2})};
  const void* memory = state[0].data();
  state = *step.Run(std::move(state));
  EXPECT_TRUE(Near(state, {Floats({2, 4})}));
  EXPECT_EQ(state[0].data(), memory);
}

TEST_F(Example, ReusingResults) {
  const Executable model = ValueOrThrow(Compile(Doubling()));
  const std::vector<List> requests = {{Floats({1})}, {Floats({3})}};
  std::vector<Tensor> outputs;
  for (const auto& inputs : requests) ThrowIfError(model.RunInto(inputs, outputs));
  EXPECT_TRUE(Near(outputs, {Floats({6})}));

  std::vector<float> in = {1, 2, 3, 4}, out(4);
  const OutputBuffer buffer = {out.data(), out.size() * sizeof(float)};
  ThrowIfError(model.RunIntoBuffers({Tensor::Borrow(in.data(), {4})}, {buffer}).status());
  EXPECT_EQ(out, (std::vector<float>{2, 4, 6, 8}));
}

TEST_F(Example, StateAcrossCalls) {
  const SymInt capacity = 4;
  const auto attend = [&](const List& in) -> List {
    Tensor keys = in[0], values = in[1];
    const Tensor &positions = in[2], &new_values = in[3];
    const Tensor new_keys = zeros_like(new_values), query = ones_like(new_values);
    // In the trace. positions is i64[n], and each cache is [1, key heads, capacity, head width].
    keys = index_copy(keys, 2, positions, new_keys);
    values = index_copy(values, 2, positions, new_values);
    const Tensor visible = arange(capacity) <= unsqueeze(positions, 1);
    const Tensor attended = scaled_dot_product_attention(query, keys, values, visible);
    return {keys, values, attended};
  };
  const auto token = [](float value) { return Floats({value}, {1, 1, 1, 1}); };
  List inputs = {zeros({1, 1, 4, 1}), Floats({2, 0, 0, 0}, {1, 1, 4, 1}), Ints({1}), token(4)},
       outputs;
  const Executable step = CompileList(attend, inputs);
  // For each step. Nobody else may hold the caches, or they are copied.
  outputs = *step.Run(std::move(inputs));
  // Equal keys give the mean of the two values that are visible.
  EXPECT_TRUE(Near(outputs[2], token(3)));
}

// An export that adds its input to `total`, and returns the sum: in place, or not.
void Export(const std::string& path, const std::string& op) {
  exported::Module module;
  const std::string meta = exported::Meta(exported::kF32, {1});
  const std::string x = module.Input("x", meta);
  const std::string total = module.Weight("buffer", "b_total", meta, "total", Floats({100}));
  module.Return({module.Call(op, {{"self", total}, {"other", x}}, "y", meta)});
  std::filesystem::rename(module.Save(), path);
}

TEST_F(Example, LoadingAnExport) {
  Export("model.pt2", "aten.add.Tensor");
  const Tensor x = Floats({1});
  absl::StatusOr<Program> program = LoadPt2("model.pt2");
  absl::StatusOr<Executable> fast = Compile(*program);  // //runtime
  absl::StatusOr<std::vector<Tensor>> results = fast->Run({x});
  EXPECT_TRUE(Near(ValueOrThrow(results), {Floats({101})}));
}

TEST_F(Example, LoadingOnnx) {
  using onnx_model::Input, onnx_model::Output, onnx_model::Step;
  std::ofstream("model.onnx") << onnx_model::Model(Input("x", onnx_model::kFloat, {"n"}) +
                                                   Step("Mul", {"x", "x"}, {"y"}) + Output("y"));
  const Tensor x = Floats({3});

  const Program model = ValueOrThrow(LoadOnnx("model.onnx"));  // //formats:onnx
  const Executable fast = ValueOrThrow(Compile(model));
  const Tensor saliency = Grad([&](Tensor input) { return sum(model.Call({input})[0]); })(x);

  EXPECT_TRUE(Near(ValueOrThrow(fast.Run({x})), {Floats({9})}));
  EXPECT_TRUE(Near(saliency, Floats({6})));
}

TEST_F(Example, DataParallelism) {
  const auto loss_of = [](Tensor weights, Tensor batch) { return sum(weights * batch); };

  const auto step = Jit([&](Tensor weights, Tensor my_batch) {
    const auto [loss, gradient] = DataParallel(ValueAndGrad(loss_of))(weights, my_batch);
    return std::pair(weights - 0.1 * gradient, loss);
  });

  EXPECT_TRUE(Near(step(Floats({1}), Floats({2})).first, Floats({0.8})));
}

TEST_F(Example, StateOfAnExport) {
  Export("decoder.pt2", "aten.add_.Tensor");
  const List tokens = {Floats({1}), Floats({2})};
  ModelState state;
  const Program step = ValueOrThrow(LoadPt2("decoder.pt2", &state));
  Runner model = ValueOrThrow(Runner::Create(ValueOrThrow(Compile(step)), state.buffers));

  Tensor logits;
  for (const Tensor& token : tokens) logits = ValueOrThrow(model.Invoke(token));

  EXPECT_TRUE(Near(logits, Floats({103})));
}

TEST_F(Example, Hoisting) {
  const Tensor token = Floats({1}), encoded = Floats({2});
  const Program decoder = Traced(
      {.names = {"token", "encoder_hidden_states"}}, [](Tensor x, Tensor y) { return x + y * y; },
      token, encoded);
  const ModelState state;

  const auto [once, step] = ValueOrThrow(Hoist(decoder, {"encoder_hidden_states"}));
  Runner model = ValueOrThrow(Runner::Create(ValueOrThrow(Compile(step)), state.buffers));
  const std::vector<Tensor> hoisted = ValueOrThrow(ValueOrThrow(Compile(once)).Run({encoded}));

  EXPECT_TRUE(Near(ValueOrThrow(model.Invoke(token, encoded, hoisted)), Floats({5})));
}

TEST_F(Example, FineTuning) {
  exported::Module m;
  const std::string meta = exported::F32({2, 2});
  m.Return({m.Call("aten.linear.default",
                   {{"input", m.Input("x", meta)},
                    {"weight", m.Weight("parameter", "p_w", meta, "w", zeros({4}))}},
                   "y", meta)});
  std::filesystem::rename(m.Save(), "model.pt2");
  const std::vector<std::pair<Tensor, Tensor>> batches(3, {eye(2, 2), Ints({1, 0})});

  const Program model = ValueOrThrow(LoadPt2("model.pt2"));
  Program::Weights weights = model.parameters();  // Or some: parameters("classifier.").
  AdamW optimiser = AdamW::For(weights, /*learning_rate=*/2e-5);

  const auto loss = [&](const Program::Weights& candidate, Tensor x, Tensor labels) {
    return cross_entropy(ValueOrThrow(model.WithWeights(candidate)).Call({x})[0], labels);
  };
  const auto step = Jit([&](Program::Weights now, AdamW adam, Tensor x, Tensor labels) {
    now = adam.Step(now, ClipByNorm(Grad(loss)(now, x, labels), 1.0));
    return std::pair(now, adam);
  });
  for (const auto& [x, labels] : batches) {
    auto next = step(std::move(weights), std::move(optimiser), x, labels);
    weights = std::move(next.first);
    optimiser = std::move(next.second);
  }

  const Program trained = ValueOrThrow(model.WithWeights(weights));
  ThrowIfError(Save("trained.isotrace", trained));
  ThrowIfError(SaveSafetensors("state_dict.safetensors", {trained.weights()}));

  EXPECT_TRUE(Near(LoadSafetensors("state_dict.safetensors")->tensors.at("self.p_w") / 6e-5,
                   Floats({-1, 1, 1, -1}, {2, 2}), 1e-3));
}

TEST_F(Example, AnOpOfYourOwnInAnExport) {
  exported::Module m;
  m.Return({m.Call("mine.rms.default", {{"x", m.Input("x", exported::F32({2}))}}, "y",
                   exported::F32({}))});
  std::filesystem::rename(m.Save(), "model.pt2");

  const CompositeOp rms("mine::rms(Tensor x, float? eps)", [](Tensor x, std::optional<double> eps) {
    return sqrt(mean(x * x, -1) + eps.value_or(1e-6));
  });
  absl::StatusOr<Program> program = LoadPt2("model.pt2");

  EXPECT_TRUE(Near(program->Call({Floats({1, 7})})[0], full({}, 5.0)));
}

TEST_F(Example, ComplexNumbers) {
  const Tensor signal = Floats({1, 2, 3, 4, 5});
  const double step = 2 * std::numbers::pi / 5;

  const Tensor spectrum = rfft(signal);
  const Tensor delay = polar(1.0, arange(spectrum.size(-1)) * -step);
  const Tensor shifted = irfft(spectrum * delay, signal.size(-1));

  EXPECT_TRUE(Near(shifted, Floats({5, 1, 2, 3, 4}), 1e-5));
}

TEST_F(Example, LinearAlgebra) {
  const Tensor covariances = Floats({1, 2}, {2, 1, 1}), point = Floats({3});

  const auto log_density = [](const Tensor& covariance, const Tensor& x) {
    return -0.5 * (dot(x, linalg_solve(covariance, x)) + linalg_slogdet(covariance).second);
  };
  const Tensor slopes = Vmap(Grad(log_density), {.in = {0, kShared}})(covariances, point);

  EXPECT_TRUE(Near(slopes, Floats({4, 0.875}, {2, 1, 1})));
}

TEST_F(Example, AddingABinding) {
  using aten::Call, aten::Result;
  const std::vector<aten::Binding> family = {
      {"leaky_relu",
       [](const Call& c) -> Result {
         return leaky_relu(c.tensor("self"), c.real("negative_slope", 0.01));
       }},
  };
  const Call call(
      {{.name = "self", .kind = aten::Argument::Kind::kValue, .values = {Floats({-100})}}}, {});
  EXPECT_TRUE(Near(family[0].function(call).values, {Floats({-1})}));
}

TEST_F(Example, Safetensors) {
  const Safetensors content = {.tensors = {{"weight", ones({4, 3})}, {"bias", zeros({4})}}};
  ThrowIfError(SaveShardedSafetensors("model.safetensors.index.json", content, 1 << 30));
  const Safetensors file = ValueOrThrow(LoadSafetensors("model.safetensors.index.json"));
  const Tensor weight = file.tensors.at("weight");
  EXPECT_TRUE(Near(weight, ones({4, 3})));
}

TEST_F(Example, BorrowedMemory) {
  const std::vector<float> pixels = {1, 2, 3, 4, 5, 6};
  const Tensor borrowed = Tensor::Borrow(pixels.data(), {2, 3});

  const auto owner = std::make_shared<const std::vector<float>>(pixels);
  const Tensor shared = Tensor::FromMemory(DType::kFloat32, {2, 3}, {owner, owner->data()});
  EXPECT_EQ(borrowed.data(), pixels.data());
  EXPECT_EQ(shared.data(), owner->data());
}

TEST_F(Example, DLPack) {
  const Tensor x = ones({2, 3});
  DLManagedTensorVersioned* const managed = ValueOrThrow(ToDLPack(x));
  const Tensor same = ValueOrThrow(FromDLPack(managed));  // It will call the deleter.
  EXPECT_EQ(same.data(), x.data());
}

TEST_F(Example, Saving) {
  const Tensor weight = ones({4, 3});
  const auto model = [&](const Tensor& x) { return relu(linear(x, weight)); };
  const Program program = ValueOrThrow(Trace({.mode = TraceMode::kSymbolic}, model, ones({2, 3})));
  ThrowIfError(Save("model.isotrace", program));

  const Program loaded = ValueOrThrow(Load("model.isotrace"));
  const Tensor y = loaded.Invoke(ones({5, 3}));
  EXPECT_TRUE(Near(y, ones({5, 4}) * 3));
}

TEST_F(Example, Budgets) {
  const Executable model = ValueOrThrow(Compile(Doubling()));
  const List inputs = {Floats({1})};
  std::stop_source cancel;  // Any thread may call cancel.request_stop().
  absl::StatusOr<std::vector<Tensor>> results =
      model.Run(inputs, {.memory_bytes = 64 << 20,
                         .deadline = absl::Now() + absl::Seconds(30),
                         .stop = cancel.get_token()});
  EXPECT_TRUE(Near(ValueOrThrow(results), {Floats({2})}));

  const std::string path = "doubling.isotrace";
  ThrowIfError(Save(path, Doubling()));
  const LimitScope scope({.memory_bytes = 1 << 30, .deadline = absl::Now() + absl::Minutes(1)});
  absl::StatusOr<Program> program = Load(path, nullptr, {.map = false});
  EXPECT_EQ(OpNames(ValueOrThrow(program)), "mul");
}

}  // namespace
