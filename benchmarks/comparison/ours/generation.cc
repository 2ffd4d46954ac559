// Our side of the generation suite and of its studies. The setting `job` says which is meant.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "isotrace/benchmarks/comparison/ours/bandwidth.h"
#include "isotrace/benchmarks/comparison/ours/options.h"
#include "isotrace/benchmarks/comparison/ours/worker.h"
#include "isotrace/examples/models/load_decoder.h"
#include "isotrace/examples/models/sampler.h"
#include "isotrace/examples/models/sequence.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::comparison {
namespace {

using examples::Logits, examples::Sequence;
using Ids = std::vector<int64_t>;

struct Model {
  Model(const Task& task, Logits logits)
      : decoder(ValueOrThrow(examples::LoadDecoder(task.settings.at("folder"), logits))),
        step(ValueOrThrow(Compile(decoder.program, CompileOptionsOf(task)))),
        sequence(ValueOrThrow(
            Sequence::Create(step, decoder.sizes, std::stoi(task.settings.at("capacity"))))) {}

  Tensor FeedAt(int64_t position, const Ids& ids) {
    ThrowIfError(sequence.Rewind(position));
    return ValueOrThrow(sequence.Feed(ids));
  }

  examples::Decoder decoder;
  Executable step;
  Sequence sequence;
};

// The median over a few profiles of the call that would append `ids`.
double AttentionShare(const Model& model, const Ids& ids) {
  std::vector<double> shares(7);
  for (double& share : shares) {
    double attention = 0, all = 0;
    for (const StepProfile& step : ValueOrThrow(model.sequence.Profile(ids))) {
      all += step.seconds;
      if (absl::StrContains(step.kernel, "attention")) attention += step.seconds;
    }
    share = attention / all;
  }
  std::ranges::sort(shares);
  return shares[shares.size() / 2];
}

// Each call feeds `ids` right after `context`, or if it `appends`, after those of the last call.
Prepared Feeding(const Task& task, bool appends) {
  const auto model = std::make_shared<Model>(task, Logits::kLast);
  const Ids context = task.tensors.at("context").ToVector<int64_t>();
  const Ids ids = task.tensors.at("ids").ToVector<int64_t>();
  if (!context.empty()) model->FeedAt(0, context);
  Prepared prepared;
  if (task.settings.contains("profile")) {
    prepared.facts["attention_share"] = absl::StrCat(AttentionShare(*model, ids));
  }
  const Tensor logits = flatten(model->FeedAt(std::ssize(context), ids));
  prepared.result = logits - mean(logits);
  prepared.facts["packed_weight_bytes"] =
      absl::StrCat(model->step.statistics().packed_weight_bytes);
  prepared.call = [=] {
    model->FeedAt(appends ? model->sequence.length() : std::ssize(context), ids);
  };
  return prepared;
}

// A row of tokens for each tensor of the task.
Tensor Greedy(const Task& task) {
  Model model(task, Logits::kLast);
  examples::Sampler likeliest({});
  std::vector<Tensor> rows;
  for (const auto& [name, prompt] : task.tensors) {
    Ids tokens = {likeliest(model.FeedAt(0, prompt.ToVector<int64_t>()))};
    while (std::ssize(tokens) < std::stoi(task.settings.at("tokens"))) {
      tokens.push_back(likeliest(ValueOrThrow(model.sequence.Feed({tokens.back()}))));
    }
    rows.push_back(Tensor::FromVector(tokens));
  }
  return stack(rows);
}

// Each row of tokens starts afresh.
Tensor Perplexity(const Task& task) {
  Model model(task, Logits::kAll);
  std::vector<Tensor> losses;
  for (const Tensor& ids : unbind(task.tensors.at("ids"), 0)) {
    const Tensor logits = model.FeedAt(0, slice(ids, 0, 0, -1).ToVector<int64_t>());
    losses.push_back(cross_entropy(logits, slice(ids, 0, 1)));
  }
  return exp(mean(stack(losses)));
}

}  // namespace

Prepared Prepare(const Task& task) {
  const std::string& job = task.settings.at("job");
  if (job == "greedy") return {Greedy(task)};
  if (job == "perplexity") return {Perplexity(task)};
  if (job == "read") {
    const char* const threads = std::getenv("OMP_NUM_THREADS");
    if (threads == nullptr) Fail("OMP_NUM_THREADS is not set");
    return {zeros({1}),
            BareRead(std::stoull(task.settings.at("bytes")), std::stoi(threads)),
            {{"passes", absl::StrCat(kReadPasses)}}};
  }
  return Feeding(task, /*appends=*/job == "append");
}

}  // namespace isotrace::comparison
