// An epilogue in oneDNN's terms.
#ifndef ISOTRACE_KERNELS_ONEDNN_POST_OPS_H_
#define ISOTRACE_KERNELS_ONEDNN_POST_OPS_H_

#include <vector>

#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/kernels/onednn/sequence.h"

namespace isotrace::kernels::onednn {

struct Eltwise {
  dnnl::algorithm function;
  float alpha = 0;
  float beta = 0;
};

// Here and below, the activation must suit oneDNN.
std::vector<Eltwise> EltwiseSteps(const Activation& activation);

class PostOps {
 public:
  // The primitive takes its own bias with `bias_sizes`, and `channel_sizes` broadcast to `out`.
  PostOps(const Epilogue& epilogue, const Extents& bias_sizes, const Extents& channel_sizes,
          const Layout& out);

  // Empty if the primitive has none.
  const dnnl::memory::desc& bias() const { return bias_; }
  dnnl::primitive_attr attributes() const;
  // All the arguments of a kernel whose first two operands are these.
  Arguments ArgumentsWith(const Place& source, const Place& weights) const;

 private:
  void AddBinary(dnnl::algorithm algorithm, const Place& operand);
  void AddActivation(const Activation& activation);

  dnnl::memory::desc bias_;
  dnnl::post_ops ops_;
  Arguments arguments_;
};

}  // namespace isotrace::kernels::onednn

#endif  // ISOTRACE_KERNELS_ONEDNN_POST_OPS_H_
