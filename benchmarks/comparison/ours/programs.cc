// Our side of the programs suite and of its studies.
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "isotrace/benchmarks/comparison/ours/worker.h"
#include "isotrace/examples/models/fine_tuning.h"
#include "isotrace/examples/models/load_decoder.h"
#include "isotrace/examples/models/sequence.h"
#include "isotrace/examples/models/transformer.h"
#include "isotrace/examples/timing.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/runtime/runner.h"
#include "isotrace/tracer/control_flow.h"

namespace isotrace::comparison {
namespace {

using List = std::vector<Tensor>;
// Gives the logits after a token at a position.
using Feed = std::function<Tensor(int64_t token, int64_t position)>;

Executable Compiled(const Program& program) { return ValueOrThrow(Compile(program)); }

Feed LanguageModel(const Task& task) {
  ModelState state;
  const Program program = ValueOrThrow(LoadPt2(task.settings.at("archive"), &state));
  std::vector<Executable> executables = {Compiled(program)};
  if (task.settings.contains("executables") && task.settings.at("executables") == "2") {
    executables.push_back(Compiled(program));
    ValueOrThrow(ValueOrThrow(Runner::Create(executables[1], state.buffers))
                     .Run({full({1, 1}, 0), full({1}, 0)}));
  }
  return [executables, runner = ValueOrThrow(Runner::Create(executables[0], state.buffers))](
             int64_t token, int64_t position) mutable {
    return ValueOrThrow(runner.Invoke(full({1, 1}, token), full({1}, position)));
  };
}

Feed ByHand(const Task& task) {
  const examples::Decoder decoder =
      ValueOrThrow(examples::LoadDecoder(task.settings.at("by_hand"), examples::Logits::kLast));
  const auto sequence =
      std::make_shared<examples::Sequence>(ValueOrThrow(examples::Sequence::Create(
          Compiled(decoder.program), decoder.sizes, std::stoi(task.settings.at("capacity")))));
  return [sequence](int64_t token, int64_t position) {
    ThrowIfError(sequence->Rewind(position));
    return ValueOrThrow(sequence->Feed({token}));
  };
}

Feed EncoderAndDecoder(const Task& task) {
  const std::string& path = task.settings.at("archive");
  const Tensor encoded =
      ValueOrThrow(Compiled(ValueOrThrow(LoadPt2With({.program = "encoder"}, path)))
                       .Invoke(task.tensors.at("source")));
  ModelState state;
  const Program decoder = ValueOrThrow(LoadPt2With({.program = "decoder"}, path, &state));
  const auto [once, step] = ValueOrThrow(Hoist(decoder, {"encoder_hidden_states"}));
  return [encoded, hoisted = ValueOrThrow(Compiled(once).Run({encoded})),
          runner = ValueOrThrow(Runner::Create(Compiled(step), state.buffers))](
             int64_t token, int64_t position) mutable {
    return ValueOrThrow(runner.Invoke(full({1, 1}, token), encoded, full({1}, position), hoisted));
  };
}

Prepared Decoding(const Task& task, Feed feed) {
  const auto next = [](const Tensor& logits) { return argmax(logits).item<int64_t>(); };
  int64_t position = 0;
  std::vector<int64_t> tokens(1);
  for (const int64_t token : task.tensors.at("prompt").ToVector<int64_t>())
    tokens[0] = next(feed(token, position++));
  while (std::ssize(tokens) < std::stoi(task.settings.at("tokens")))
    tokens.push_back(next(feed(tokens.back(), position++)));
  return {Tensor::FromVector(tokens),
          [=, feed = std::move(feed)] { next(feed(tokens.back(), position)); }};
}

Prepared Training(const Task& task) {
  const auto training = std::make_shared<examples::FineTuning>(
      ValueOrThrow(LoadPt2(task.settings.at("archive"))), task.settings.at("prefix"),
      std::stod(task.settings.at("learning_rate")));
  const auto batches = [&](const std::string& name) { return unbind(task.tensors.at(name), 0); };
  auto step = [training, ids = batches("input_ids"), masks = batches("attention_mask"),
               labels = batches("labels"), count = size_t{0}]() mutable {
    const size_t i = count++ % labels.size();
    return training->Step({ids[i], masks[i]}, labels[i]);
  };
  List losses(task.tensors.at("labels").size(0).value());
  for (Tensor& loss : losses) loss = step();
  if (task.settings.contains("state_dict"))
    ThrowIfError(SaveSafetensors(task.settings.at("state_dict"), {training->Trained().weights()}));
  return {stack(losses), step};
}

// The result is the norm of each gradient.
Prepared Checkpointing(const Task& task) {
  using examples::Block, examples::Transformer;
  const Tensor tokens = task.tensors.at("tokens"), given = slice(tokens, 1, 0, -1),
               wanted = slice(tokens, 1, 1);
  const Transformer model = Transformer::Create(
      {.vocabulary = 256, .max_length = 256, .blocks = 12, .heads = 4, .width = 256},
      examples::InitialWeight);
  const auto loss = [&](const Transformer& m, const Tensor& ids) {
    Tensor x = embedding(m.tokens, ids) + m.positions;
    for (const Block& block : m.blocks)
      x = task.settings.at("checkpoints") == "yes" ? Checkpoint(block)(x) : block(x);
    return cross_entropy(flatten(m.head(m.norm(x)), 0, 1), flatten(wanted));
  };
  const Executable gradient =
      Compiled(ValueOrThrow(Trace({.mode = TraceMode::kFake}, Grad(loss), model, given)));
  const List inputs = Flatten(std::tie(model, given)).leaves;
  List norms = ValueOrThrow(gradient.Run(inputs));
  for (Tensor& x : norms) x = linalg_vector_norm(x);
  return {stack(norms),
          [=, outputs = List()]() mutable { ThrowIfError(gradient.RunInto(inputs, outputs)); },
          {{"arena_bytes", absl::StrCat(gradient.statistics().arena_bytes)}}};
}

Prepared Starting(const Task& task) {
  const examples::Stopwatch stopwatch;
  const Program program =
      ValueOrThrow(task.settings.contains("pack")
                       ? LoadPt2(task.settings.at("archive"))
                       : Load(task.settings.at("packed"), nullptr,
                              {.check_weights = !task.settings.contains("unchecked")}));
  const Executable executable = Compiled(program);
  const Tensor result =
      ValueOrThrow(executable.Run({task.tensors.at("ids"), task.tensors.at("mask")})).at(0);
  const double seconds = stopwatch.Milliseconds() / 1000;
  if (task.settings.contains("pack"))
    ThrowIfError(Save(task.settings.at("pack"), executable.PackedProgram()));
  size_t bytes = 0;
  for (const Tensor& weight : program.captures())
    bytes += weight.numel().value() * ByteSize(weight.dtype());
  // The call keeps the executable, whose memory is to be measured.
  return {result,
          [executable] {},
          {{"start_seconds", absl::StrCat(seconds)}, {"weight_bytes", absl::StrCat(bytes)}}};
}

}  // namespace

Prepared Prepare(const Task& task) {
  if (task.model == "minilm") return Training(task);
  if (task.model == "blocks") return Checkpointing(task);
  if (task.model == "bert") return Starting(task);
  if (task.settings.contains("by_hand")) return Decoding(task, ByHand(task));
  return Decoding(task,
                  task.tensors.contains("source") ? EncoderAndDecoder(task) : LanguageModel(task));
}

}  // namespace isotrace::comparison
