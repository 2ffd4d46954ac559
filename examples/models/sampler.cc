#include "isotrace/examples/models/sampler.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <ranges>
#include <vector>

#include "isotrace/ir/error.h"

namespace isotrace::examples {

Sampler::Sampler(const Sampling& options) : options_(options), random_(options.seed) {
  if (options.top_k < 1) Fail("top-k must be at least 1, not ", options.top_k);
  if (!(options.temperature > 0))
    Fail("the temperature must be above 0, not ", options.temperature);
}

int64_t Sampler::operator()(const Tensor& logits) {
  const std::vector<float> scores = logits.ToVector<float>();
  if (!std::ranges::all_of(scores, [](float score) { return std::isfinite(score); })) {
    Fail("the model gave a logit that is not finite");
  }
  std::vector<int64_t> best(std::min(options_.top_k, std::ssize(scores)));
  std::ranges::partial_sort_copy(
      std::views::iota(0, static_cast<int>(scores.size())), best, [&](int64_t a, int64_t b) {
        return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
      });

  std::vector<double> running_total;
  double total = 0;
  for (const int64_t id : best) {
    total += std::exp((scores[id] - scores[best[0]]) / options_.temperature);
    running_total.push_back(total);
  }
  // The standard fixes the generator's numbers, but not those of its distributions.
  const double drawn = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  return best[std::ranges::lower_bound(running_total, drawn) - running_total.begin()];
}

}  // namespace isotrace::examples
