// The parts that shape rules are made of: broadcasting, promotion and checks.
#ifndef ISOTRACE_IR_GRAPH_SHAPE_RULES_H_
#define ISOTRACE_IR_GRAPH_SHAPE_RULES_H_

#include <cstddef>
#include <cstdint>

#include "isotrace/ir/op.h"

namespace isotrace {

// ATen's broadcasting. Which of two symbolic sizes is the 1, if either, is taken from the examples
// and guarded. Sizes that are equal there, or have no example, are required to be equal.
SymInt BroadcastSizes(const SymInt& a, const SymInt& b);
Shape BroadcastShapes(const Shape& a, const Shape& b);

// Whether `size` is a 1 that stretches to `target`, rather than equal to it. Throws if neither.
bool Stretches(const SymInt& size, const SymInt& target);

// ATen's result_type of the operands from `first` on: tensors of rank 0, and then numbers, count
// only where they are of a higher category (bool, integer, floating, complex).
DType PromoteOperands(const OperandTypes& inputs, size_t first = 0);

// The dtype that a pointwise call converts its operands to. A condition stays bool.
DType ComputeType(const Signature& call);

// The shape rule of every op with a `pointwise` trait.
Types PointwiseRule(const Signature& call);

// Each throws an error that speaks of `what`.
void ExpectEqual(const SymInt& a, const SymInt& b, const char* what);
void ExpectEqual(const Shape& a, const Shape& b, const char* what);
void ExpectValidShape(const Shape& shape);
void ExpectSameDType(const Type& a, const Type& b);
void ExpectFloating(const Type& type);
// Floating or complex.
void ExpectInexact(const Type& type);
// Of an op that orders its operands, or otherwise means nothing for complex ones.
void ExpectNotComplex(const OperandTypes& inputs);

// Whether a dtype among the operands or the attributes has no kernels, so that the call must be
// opened into calls on others.
bool IsEmulated(const Signature& call);

// `dims` wrapped into [0, rank) and sorted. Throws on a repeat. As in ATen, a tensor of rank 0
// accepts 0 and -1, which name nothing.
Dims WrapDims(const Dims& dims, int64_t rank);

// The same for a reduction, to which an empty list means every dimension.
Dims ReducedDims(const Dims& dims, int64_t rank);

// The elements start, start + step, ... that a slice takes from a dimension of `size`, with
// Python's rules for negative, absent and excessive bounds.
struct SliceBounds {
  SliceBounds(const SymInt& size, const Attr& start, const Attr& end, int64_t step);

  SymInt start;
  SymInt length;
};

}  // namespace isotrace

#endif  // ISOTRACE_IR_GRAPH_SHAPE_RULES_H_
