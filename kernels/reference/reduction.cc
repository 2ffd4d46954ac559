#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/cursor.h"
#include "isotrace/kernels/reference/elements.h"
#include "isotrace/kernels/reference/families.h"

namespace isotrace::reference {
namespace {

// Walks the input of a reduction, and gives the offset of the result that each element goes to.
Cursor ResultCursor(const KernelCall& call) {
  const Buffer& input = call.inputs[0];
  Extents kept = input.sizes;
  for (const int64_t dim : ReducedDims(call.attr("dim").dims(), input.rank())) kept[dim] = 1;
  return {input.sizes, BroadcastStrides(kept, input.rank())};
}

void Sum(const KernelCall& call) {
  WithWideType(call.inputs[0].dtype, [&]<typename Wide>(Wide) {
    std::vector<Wide> sums(call.outputs[0].numel());
    Cursor result = ResultCursor(call);
    for (const Wide value : LoadAll<Wide>(call.inputs[0])) {
      Wide& sum = sums[result.Next()];
      sum = Add(sum, value);
    }
    StoreAll(sums, call.outputs[0]);
  });
}

// The first NaN beats everything, and of equal elements the first wins.
template <bool kGreatest, typename Wide>
bool Beats(Wide value, Wide best) {
  return !std::isnan(best) && (std::isnan(value) || (kGreatest ? value > best : value < best));
}

template <bool kGreatest>
void Extremum(const KernelCall& call) {
  WithWideType(call.inputs[0].dtype, [&]<typename Wide>(Wide) {
    std::vector<Wide> best(call.outputs[0].numel());
    std::vector<bool> seen(best.size());
    Cursor result = ResultCursor(call);
    for (const Wide value : LoadAll<Wide>(call.inputs[0])) {
      const int64_t at = result.Next();
      if (!seen[at] || Beats<kGreatest>(value, best[at])) best[at] = value;
      seen[at] = true;
    }
    StoreAll(best, call.outputs[0]);
  });
}

template <bool kGreatest>
void Position(const KernelCall& call) {
  if (call.outputs[0].numel() == 0) return;
  const Axis axis(call.inputs[0].sizes, call.attr("dim").integer());
  WithWideType(call.inputs[0].dtype, [&]<typename Wide>(Wide) {
    const std::vector<Wide> values = LoadAll<Wide>(call.inputs[0]);
    for (int64_t before = 0; before < axis.outer; ++before) {
      for (int64_t after = 0; after < axis.inner; ++after) {
        const auto at = [&](int64_t index) { return values[axis.Offset(before, index, after)]; };
        int64_t best = 0;
        for (int64_t i = 1; i < axis.size; ++i) {
          if (Beats<kGreatest>(at(i), at(best))) best = i;
        }
        Store(best, call.outputs[0], before * axis.inner + after);
      }
    }
  });
}

void Cumsum(const KernelCall& call) {
  const Axis axis(call.inputs[0].sizes, call.attr("dim").integer());
  WithWideType(call.inputs[0].dtype, [&]<typename Wide>(Wide) {
    std::vector<Wide> values = LoadAll<Wide>(call.inputs[0]);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / axis.inner % axis.size > 0) values[i] = Add(values[i - axis.inner], values[i]);
    }
    StoreAll(values, call.outputs[0]);
  });
}

void LinearRecurrence(const KernelCall& call) {
  const Buffer& factors = call.inputs[0];
  const Axis axis(factors.sizes, call.attr("dim").integer());
  WithWideType(factors.dtype, [&]<typename Wide>(Wide) {
    std::vector<Wide> values = LoadAll<Wide>(call.inputs[1]);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / axis.inner % axis.size == 0) continue;
      values[i] = Add(Multiply(Load<Wide>(factors, i), values[i - axis.inner]), values[i]);
    }
    StoreAll(values, call.outputs[0]);
  });
}

// The positions are the last output, and the values the one before, if there is one.
void PartialSort(const KernelCall& call) {
  const Buffer &input = call.inputs[0], &out = call.outputs.back();
  if (out.numel() == 0) return;
  const Axis from(input.sizes, call.attr("dim").integer()),
      to(out.sizes, call.attr("dim").integer());
  const bool largest = call.attr("largest").boolean();
  WithWideType(input.dtype, [&]<typename Wide>(Wide) {
    using Element = std::pair<Wide, int64_t>;
    const auto precedes = [largest](const Element& a, const Element& b) {
      if (Beats<true>(a.first, b.first)) return largest;
      return Beats<true>(b.first, a.first) ? !largest : a.second < b.second;
    };
    std::vector<Element> row(from.size);
    for (int64_t before = 0; before < from.outer; ++before) {
      for (int64_t after = 0; after < from.inner; ++after) {
        for (int64_t i = 0; i < from.size; ++i) {
          row[i] = {Load<Wide>(input, from.Offset(before, i, after)), i};
        }
        std::partial_sort(row.begin(), row.begin() + to.size, row.end(), precedes);
        for (int64_t i = 0; i < to.size; ++i) {
          const int64_t at = to.Offset(before, i, after);
          Store(row[i].second, out, at);
          if (call.outputs.size() > 1) Store(row[i].first, call.outputs[0], at);
        }
      }
    }
  });
}

// Adds the product of `a`, which is [m, k], and `b`, which is [k, n], to `c`.
template <typename Wide>
void AddProduct(const Wide* a, const Wide* b, Wide* __restrict c, int64_t m, int64_t k, int64_t n) {
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t inner = 0; inner < k; ++inner) {
      const Wide factor = a[row * k + inner];
      for (int64_t column = 0; column < n; ++column) {
        c[row * n + column] = Add(c[row * n + column], Multiply(factor, b[inner * n + column]));
      }
    }
  }
}

Extents BatchSizes(const Buffer& matrices) {
  return {matrices.sizes.begin(), matrices.sizes.end() - 2};
}

void Matmul(const KernelCall& call) {
  const Buffer &left = call.inputs[0], &right = call.inputs[1], &out = call.outputs[0];
  const int64_t m = out.sizes[out.rank() - 2], k = left.sizes.back(), n = out.sizes.back();
  Cursor left_matrix(BatchSizes(out), BroadcastStrides(BatchSizes(left), out.rank() - 2));
  Cursor right_matrix(BatchSizes(out), BroadcastStrides(BatchSizes(right), out.rank() - 2));
  WithWideType(out.dtype, [&]<typename Wide>(Wide) {
    const std::vector<Wide> a = LoadAll<Wide>(left), b = LoadAll<Wide>(right);
    std::vector<Wide> c(out.numel());
    for (int64_t start = 0; start < std::ssize(c); start += m * n) {
      AddProduct(a.data() + left_matrix.Next() * m * k, b.data() + right_matrix.Next() * k * n,
                 c.data() + start, m, k, n);
    }
    StoreAll(c, out);
  });
}

}  // namespace

Family ReductionKernels() {
  return {
      {&prim::sum, Sum},
      {&prim::amax, Extremum<true>},
      {&prim::amin, Extremum<false>},
      {&prim::argmax, Position<true>},
      {&prim::argmin, Position<false>},
      {&prim::cumsum, Cumsum},
      {&prim::linear_recurrence, LinearRecurrence},
      {&prim::argtopk, PartialSort},
      {&prim::partial_sort, PartialSort},
      {&prim::matmul, Matmul},
  };
}

}  // namespace isotrace::reference
