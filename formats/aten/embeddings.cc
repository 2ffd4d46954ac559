// Embedding tables.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/choice.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// The other three results only serve ATen's own backward op.
Result EmbeddingBag(const Call& c, const SymInt& padding_idx) {
  c.Ignore({"sparse"});
  return embedding_bag(
      c.tensor("weight"), c.tensor("indices"), c.tensor("offsets"),
      Choice(c, "mode", {"sum", "mean", "max"}), c.optional_tensor("per_sample_weights"),
      c.boolean("include_last_offset", false), padding_idx, c.boolean("scale_grad_by_freq", false));
}

const Family kEmbeddings = {
    {"embedding",
     [](const Call& c) -> Result {
       c.Ignore({"sparse"});
       return embedding(c.tensor("weight"), c.tensor("indices"), c.size("padding_idx", -1),
                        c.boolean("scale_grad_by_freq", false));
     }},
    {"embedding_dense_backward",
     [](const Call& c) -> Result {
       return embedding_dense_backward(c.tensor("grad_output"), c.tensor("indices"),
                                       c.size("num_weights"), c.size("padding_idx"),
                                       c.boolean("scale_grad_by_freq"));
     }},
    {"embedding_renorm",
     [](const Call& c) -> Result {
       return embedding_renorm(c.tensor("self"), c.tensor("indices"), c.real("max_norm"),
                               c.real("norm_type"));
     }},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only",
     [](const Call& c) { return EmbeddingBag(c, c.size("padding_idx", -1)); }},
    {"embedding_bag.padding_idx",
     [](const Call& c) -> Result {
       // Only this overload counts a negative index from the end.
       const int64_t index = c.integer("padding_idx", 0);
       return EmbeddingBag(c, !c.has("padding_idx") ? -1
                              : index < 0           ? c.tensor("weight").size(0) + index
                                                    : index);
     }},
};

}  // namespace
}  // namespace isotrace::aten
