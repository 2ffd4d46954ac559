// Large matrices are factored by blocks, and a batch of small ones takes a lane for each.
#include <algorithm>
#include <array>
#include <limits>

#include "isotrace/kernels/simd/linalg/linalg.h"
#include "isotrace/kernels/simd/target.h"
#include "isotrace/kernels/threading/task_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/linalg/elimination.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/linalg/blocked-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

using Kind = Elimination::Kind;

// Scratch that is handed out in whole cache lines.
template <typename T>
struct Room {
  Block<T> Take(int64_t rows, int64_t columns) {
    const Block<T> block = {data + used, Block<T>::PitchFor(columns)};
    used += rows * block.pitch;
    return block;
  }

  T* data;
  int64_t used = 0;
};

template <typename T>
void CholeskyOfOne(const Elimination& job, const RunContext& context, int64_t index) {
  const int64_t size = job.a.rows;
  const Block<T> a = Room<T>{reinterpret_cast<T*>(context.scratch)}.Take(size, size);
  T* const out = context.operand<T>(1) + index * size * size;
  for (int64_t i = 0; i < size; ++i) Put(All(T{0}), &a(i, (size - 1) / kLanesOf<T> * kLanesOf<T>));
  Transpose(context.operand<T>(0) + index * size * size, size, size, size, a.data, a.pitch);
  const int64_t info = Blocked<T>(context.threads).Cholesky(a, size);
  context.operand<int32_t>(2)[index] = static_cast<int32_t>(info);
  Transpose(a.data, a.pitch, size, size, out, size);
  for (int64_t i = 0; i < size; ++i) std::fill(out + i * size + i + 1, out + (i + 1) * size, T{0});
  if (info != 0) std::fill_n(out, size * size, std::numeric_limits<T>::quiet_NaN());
}

template <typename T>
void LuOfOne(const Elimination& job, const RunContext& context, int64_t index) {
  const int64_t rows = job.a.rows, columns = job.a.columns;
  typename Blocked<T>::Lu lu = {Room<T>{reinterpret_cast<T*>(context.scratch)}.Take(rows, columns),
                                rows, columns,
                                context.operand<int32_t>(2) + index * std::min(rows, columns)};
  lu.a.Fill(context.operand<T>(0) + index * rows * columns, rows, columns);
  Blocked<T>(context.threads).Factor(lu, 0, columns);
  lu.a.CopyTo(context.operand<T>(1) + index * rows * columns, rows, columns);
  context.operand<int32_t>(3)[index] = lu.info;
}

template <typename T>
void SolveOne(const Elimination& job, const RunContext& context, int64_t index) {
  const int64_t size = job.a.rows, sides = job.sides;
  const Blocked<T> blocked(context.threads);
  Room<T> room = {reinterpret_cast<T*>(context.scratch)};
  Block<T> a = {context.operand<T>(0) + index * size * size, size};
  const Block<T> b = room.Take(size, sides);
  b.Fill(context.operand<T>(1) + index * size * sides, size, sides);
  if (job.kind == Kind::kSolve) {
    const Block<T> copy = room.Take(size, size);
    copy.Fill(a.data, size, size);
    a = copy;
    typename Blocked<T>::Lu lu = {a, size, size,
                                  reinterpret_cast<int32_t*>(room.Take(1, size).data)};
    blocked.Factor(lu, 0, size);
    context.operand<int32_t>(3)[index] = lu.info;
    for (int64_t i = 0; i < size; ++i) {
      if (lu.pivots[i] != i + 1) std::swap_ranges(&b(i, 0), &b(i, sides), &b(lu.pivots[i] - 1, 0));
    }
  }
  if (job.kind != Kind::kUpperSolve)
    blocked.Substitute(a, b, size, sides, job.unit || job.kind == Kind::kSolve);
  if (job.kind != Kind::kLowerSolve) blocked.SubstituteBack(a, b, size, sides, job.unit);
  b.CopyTo(context.operand<T>(2) + index * size * sides, size, sides);
}

// A vector's worth of small matrices, with one in each lane.
template <typename T>
class Small {
 public:
  Small(const Elimination& job, const RunContext& context, int64_t task)
      : context_(context),
        size_(job.a.rows),
        sides_(job.sides),
        first_(task * kSide),
        count_(std::min(kSide, job.a.count - first_)),
        a_{reinterpret_cast<T*>(context.scratch), size_ * kSide, kSide},
        b_{&a_(size_, 0), sides_ * kSide, kSide} {
    Read(0, a_, size_ * size_);
    if (sides_ > 0) Read(1, b_, size_ * sides_);
  }

  static void Cholesky(const Elimination& job, const RunContext& context, int64_t task) {
    const Small small(job, context, task);
    const Block<T> a = small.a_;
    const int64_t size = small.size_;
    V info = All(T{0});
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t j = 0; j <= i; ++j) {
        V x = Get(&a(i, j));
        for (int64_t k = 0; k < j; ++k) x = hn::NegMulAdd(Get(&a(i, k)), Get(&a(j, k)), x);
        if (j == i) info = Noted(info, hn::Not(hn::Gt(x, All(T{0}))), i);
        Put(j == i ? hn::Sqrt(x) : hn::Div(x, Get(&a(j, j))), &a(i, j));
      }
      for (int64_t j = i + 1; j < size; ++j) Put(All(T{0}), &a(i, j));
    }
    const auto fine = hn::Eq(info, All(T{0}));
    for (T* x = a.data; !hn::AllTrue(TagOf<T>(), fine) && x != &a(size, 0); x += kSide)
      Put(hn::IfThenElse(fine, Get(x), hn::NaN(TagOf<T>())), x);
    small.Write(1, a, size * size, info);
  }

  static void Solve(const Elimination& job, const RunContext& context, int64_t task) {
    const Small small(job, context, task);
    const Block<T> a = small.a_, b = small.b_;
    const int64_t size = small.size_, sides = small.sides_;
    V info = All(T{0});
    for (int64_t j = 0; j < size; ++j) {
      for (int64_t i = j + 1; i < size; ++i) {
        const auto is_larger = hn::Gt(hn::Abs(Get(&a(i, j))), hn::Abs(Get(&a(j, j))));
        Exchange(is_larger, &a(i, j), &a(j, j), size - j);
        Exchange(is_larger, &b(i, 0), &b(j, 0), sides);
      }
      info = Noted(info, hn::Eq(Get(&a(j, j)), All(T{0})), j);
      for (int64_t i = j + 1; i < size; ++i) {
        const V factor = hn::Div(Get(&a(i, j)), Get(&a(j, j)));
        Subtract(factor, &a(j, j + 1), &a(i, j + 1), size - j - 1);
        Subtract(factor, &b(j, 0), &b(i, 0), sides);
      }
    }
    for (int64_t j = size - 1; j >= 0; --j) {
      for (int64_t k = 0; k < sides; ++k) Put(hn::Div(Get(&b(j, k)), Get(&a(j, j))), &b(j, k));
      for (int64_t i = 0; i < j; ++i) Subtract(Get(&a(i, j)), &b(j, 0), &b(i, 0), sides);
    }
    small.Write(2, b, size * sides, info);
  }

 private:
  using V = VecOf<T>;
  using Mask = hn::Mask<TagOf<T>>;
  static constexpr int64_t kSide = kLanesOf<T>;

  void Read(size_t operand, Block<T> to, int64_t length) const {
    ToLanes(context_.operand<T>(operand) + first_ * length, length, count_, length, to.data);
  }
  void Write(size_t operand, Block<T> from, int64_t length, V info) const {
    std::array<T, kSide> steps;
    Put(info, steps.data());
    std::copy_n(steps.data(), count_, context_.operand<int32_t>(operand + 1) + first_);
    FromLanes(from.data, count_, length, context_.operand<T>(operand) + first_ * length, length);
  }

  // Keeps the first step that fails.
  static HWY_INLINE V Noted(V info, Mask fails, int64_t step) {
    return hn::IfThenElse(hn::And(fails, hn::Eq(info, All(T{0}))), All(static_cast<T>(step + 1)),
                          info);
  }
  static HWY_INLINE void Exchange(Mask which, T* a, T* b, int64_t count) {
    for (int64_t k = 0; k < count * kSide; k += kSide) {
      const V x = Get(a + k), y = Get(b + k);
      Put(hn::IfThenElse(which, y, x), a + k);
      Put(hn::IfThenElse(which, x, y), b + k);
    }
  }
  static HWY_INLINE void Subtract(V factor, const T* from, T* to, int64_t count) {
    for (int64_t k = 0; k < count * kSide; k += kSide)
      Put(hn::NegMulAdd(factor, Get(from + k), Get(to + k)), to + k);
  }

  const RunContext& context_;
  int64_t size_, sides_, first_, count_;
  Block<T> a_, b_;
};

template <typename T>
Tasks TasksOf(const Elimination& job) {
  constexpr int64_t kSide = kLanesOf<T>, kSmall = 16;
  const auto [dtype, count, rows, columns] = job.a;
  const auto bind = [job](void (*run)(const Elimination&, const RunContext&, int64_t)) {
    return [job, run](const RunContext& context, int64_t task) { run(job, context, task); };
  };
  const auto elements = static_cast<double>(rows * (columns + job.sides));
  const double products = elements * static_cast<double>(std::min(rows, columns)) / 2;
  const bool is_cholesky = job.kind == Kind::kCholesky;
  if ((is_cholesky || job.kind == Kind::kSolve) && std::max(rows, job.sides) <= kSmall &&
      count >= kSide / 2) {
    return {CeilDiv(count, kSide), 200 + 8 * elements + products,
            sizeof(T) * kSide * rows * (columns + job.sides),
            bind(is_cholesky ? Small<T>::Cholesky : Small<T>::Solve)};
  }
  const bool copies = job.kind != Kind::kLowerSolve && job.kind != Kind::kUpperSolve;
  const int64_t scratch = (copies ? (rows + 1) * Block<T>::PitchFor(columns) : 0) +
                          rows * Block<T>::PitchFor(job.sides);
  return {count, 200 + 2 * elements + products / kSide, sizeof(T) * scratch,
          bind(is_cholesky             ? CholeskyOfOne<T>
               : job.kind == Kind::kLu ? LuOfOne<T>
                                       : SolveOne<T>)};
}

}  // namespace

KernelPtr EliminationOfTarget(const Elimination& job, const Threads& threads) {
  return PrepareTasks(TargetInfo{HWY_TARGET}.KernelName("elimination"),
                      job.a.dtype == DType::kFloat32 ? TasksOf<float>(job) : TasksOf<double>(job),
                      threads);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(EliminationOfTarget);

KernelPtr PrepareElimination(const Elimination& job, const Threads& threads) {
  return HWY_DYNAMIC_DISPATCH(EliminationOfTarget)(job, threads);
}

}  // namespace isotrace::kernels
#endif
