// The primitive ops. Every other op is a composite of these.
//
// A graph stores a call's arguments as they were given, so `dim` may be negative: use WrapDim.
#ifndef ISOTRACE_IR_PRIMITIVES_H_
#define ISOTRACE_IR_PRIMITIVES_H_

#include "isotrace/ir/op.h"

namespace isotrace::prim {

// Pointwise, with broadcasting and promotion. `detach` is the identity with no derivative.
extern const Op neg, abs, sign, signbit, floor, ceil, detach, to, logical_not;
extern const Op exp, expm1, log, log1p, log2, log10, sqrt, rsqrt, sin, cos, tanh, sigmoid, erf;
extern const Op add, sub, mul, div, floor_divide, remainder, pow, atan2, maximum, minimum;
extern const Op eq, ne, lt, le, gt, ge, logical_and, logical_or, where;
extern const Op bitwise_and, bitwise_or, bitwise_xor;
// A function of tracer/ops/special.h, by its name.
extern const Op special;

// Reductions. An empty `dim` list means every dimension. Integer sums are int64.
extern const Op sum, amax, amin, argmax, argmin, cumsum;
// The positions of the `k` largest or smallest elements along `dim`, in that order. NaN is the
// largest value, and of equal elements the first comes first.
extern const Op argtopk;
// Two results: those elements, and their positions.
extern const Op partial_sort;
// y[0] = terms[0] and y[i] = factors[i] * y[i - 1] + terms[i] along `dim`. It gives running
// products, and unlike them it is closed under differentiation.
extern const Op linear_recurrence;

// Movement. `reshape` and `expand` accept -1 as in ATen; the result's type has the real size.
extern const Op reshape, permute, expand, slice, slice_scatter, cat, flip;
// The same bytes in another dtype. A narrower one adds a last dimension, and a wider one takes it.
extern const Op bitcast;

// Indexing. An index must be in [0, size). Of several writes to one place, the last stays.
extern const Op index_select, index_add, index_copy, gather, scatter_add, scatter;
// Like scatter_add, but `reduce` is "prod", "amax" or "amin".
extern const Op scatter_combine;
// The first `size` coordinates of non-zero elements, as int64[size, rank], padded with -1.
extern const Op nonzero_static;

// `arange` gives 0, 1, ..., end - 1.
extern const Op full, arange;

// Both operands have rank 2 or more, and batch dimensions broadcast.
extern const Op matmul;

// The unscaled Fourier transform of signals of `size`, along the last dimension but that of the
// pairs which hold complex numbers. A `real` signal has no pairs, and size / 2 + 1 frequencies.
extern const Op dft;

// On batches of matrices, whose sizes do not broadcast. tracer/ops/linalg.h has their contracts.
//   cholesky: L, info       lu: LU, pivots, info    solve: X, info       triangular_solve: X
//   qr: Q, R                geqrf: reflectors, tau  svd: S, and with `vectors` U and Vh
//   eigh, eig: the values, and with `vectors` those
extern const Op cholesky, lu, solve, triangular_solve, qr, geqrf, eigh, eig, svd;

// Over [batch, channels, 1 to 3 spatial dimensions], with a weight of [out, in / groups,
// kernel...]. The attributes are stride, padding, dilation and groups; the backward ops add the
// result's shape. The three are closed under differentiation.
extern const Op convolution, convolution_backward_input, convolution_backward_weight;

// The attributes are kernel_size, stride and padding. An average counts the padding. A window's
// maximum is its first greatest element, or its last NaN. `max_pool_backward` adds each gradient to
// that place in `self`, and `max_pool_select` reads `source` at that place.
extern const Op avg_pool, avg_pool_backward, max_pool, max_pool_backward, max_pool_select;

// Counter-based randomness. A key is an int64. `next_key` draws one from the thread's generator,
// `fold_in` derives a key from a key and an integer, and `uniform` fills `size` from each key with
// values in [0, 1), to give the keys' shape followed by `size`.
extern const Op next_key, fold_in, uniform;

// Sizes as values. `sym_size` reads one from a type, and `item` from a tensor of one integer.
extern const Op sym_size, item;

// One result of an op that returns several.
extern const Op getitem;

// Control flow. A subgraph has no captures and draws no key: all that it uses is an operand.
//   cond:       both branches take `operands`.
//   while_loop: `operands` are `carries` values and then constants. The condition and the body take
//               them all; the body returns the next carries, and the op the last.
//   scan:       `operands` are `carries` values, `scanned` tensors and then constants. The body
//               takes one row of each scanned tensor and returns the next carries and then rows of
//               outputs. The op returns the last carries and the stacked outputs. With `reverse` it
//               goes from the last row to the first, and each output row keeps its input's
//               position.
extern const Op cond, while_loop, scan;

}  // namespace isotrace::prim

#endif  // ISOTRACE_IR_PRIMITIVES_H_
