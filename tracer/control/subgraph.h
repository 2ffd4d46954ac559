// Turns the bodies of a control-flow function into the pure, closed subgraphs that its op holds.
#ifndef ISOTRACE_TRACER_CONTROL_SUBGRAPH_H_
#define ISOTRACE_TRACER_CONTROL_SUBGRAPH_H_

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <vector>

#include "isotrace/tracer/trace.h"

namespace isotrace::internal {

// A body as it was traced: it may draw random numbers, and takes what it closed over as further
// placeholders.
struct Body {
  Graph graph;
  std::vector<Tensor> closed_over;
  TreeSpec results;
};

// Only the types of `arguments` matter.
Body TraceBody(const std::vector<Tensor>& arguments, FlatFunction function);

// The operands that all the subgraphs of one op take: a key if any body draws random numbers, then
// the arguments, then everything that any body closed over.
class SharedOperands {
 public:
  // How a subgraph gets its random numbers from the key.
  enum class KeyUse : uint8_t {
    kRead,
    kCarry,  // It also returns, first, the key for the next iteration.
  };

  // Draws the key, if one is needed.
  SharedOperands(const std::vector<const Body*>& bodies, const std::source_location& source);

  // 1 if the operands begin with a key, and otherwise 0.
  size_t keys() const { return key_.defined() ? 1 : 0; }
  Tensors With(const std::vector<Tensor>& arguments) const;

  // `body` as a function of With(arguments).
  Attr Close(const Body& body, const std::vector<Tensor>& arguments, KeyUse use) const;

 private:
  size_t PositionOf(const Tensor& closed_over) const;

  Tensor key_;
  std::vector<Tensor> closed_over_;
};

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_CONTROL_SUBGRAPH_H_
