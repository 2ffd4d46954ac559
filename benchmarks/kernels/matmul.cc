// Times our matrix product against oneDNN's in alternating rounds, which is what the runtime's
// choice between them rests on. OMP_NUM_THREADS sets the threads.
#include <algorithm>
#include <array>
#include <cstddef>

#include "absl/strings/str_format.h"
#include "isotrace/benchmarks/kernels/race.h"
#include "isotrace/kernels/onednn/matmul.h"
#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/gemm/packed.h"

namespace isotrace::kernels {
namespace {

// How the operands lie: constant weights, and the three products of a linear layer in training.
enum class Form : uint8_t { kPacked, kPlain, kTransposedB, kTransposedA };
constexpr std::array kFormNames = {"a packed", "a b", "a b'", "a' b"};

struct Case {
  Form form;
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t batch = 1;
};

Layout Matrix(int64_t batch, int64_t rows, int64_t columns, bool transposed) {
  if (batch == 1) return Layout::Dense({rows, columns}, transposed ? Extents{1, 0} : Extents{0, 1});
  return Layout::Dense({batch, rows, columns}, transposed ? Extents{0, 2, 1} : Extents{0, 1, 2});
}

void Compare(const Case& c) {
  const bool packed = c.form == Form::kPacked;
  const Matmul matmul{.a = Matrix(c.batch, c.m, c.k, c.form == Form::kTransposedA),
                      .b = Matrix(c.batch, c.k, c.n, c.form == Form::kTransposedB),
                      .out = Matrix(c.batch, c.m, c.n, false),
                      .panel_width = packed ? PackedMatrix::Of(c.k, c.n).width : 0};
  const std::array<KernelPtr, 2> kernels = {PrepareGemm(matmul, kThreads),
                                            PrepareOneDnnMatmul(matmul, kThreads)};
  if (kernels[1] == nullptr) return;

  // A model's weights do not stay in cache, so calls take turns among 48 MB of them.
  const int64_t b_floats = c.batch * PackedMatrix::Of(c.k, c.n).floats();
  const int64_t copies = packed && b_floats > 50'000 ? CeilDiv<int64_t>(12'000'000, b_floats) : 1;
  hwy::AlignedVector<float> a(matmul.a.numel(), 0.5F);
  hwy::AlignedVector<float> b(b_floats * copies, 0.25F);
  hwy::AlignedVector<float> out(matmul.out.numel());

  const double flops = 2.0 * static_cast<double>(matmul.out.numel() * c.k);
  const int calls = static_cast<int>(std::clamp(3e8 / flops, 1.0, 50.0));
  std::array<void*, 3> operands = {a.data(), nullptr, out.data()};
  int64_t turn = 0;
  const auto [seconds, ratio] = Race(kernels, calls, [&] {
    operands[1] = &b[turn++ % copies * b_floats];
    return operands.data();
  });
  absl::PrintF("%-9s %5d %5d %5d %5d %9.1f %8.1f %8.1f %6.2f  %s\n",
               kFormNames[static_cast<size_t>(c.form)], c.batch, c.m, c.n, c.k, seconds[0] * 1e6,
               flops / seconds[0] / 1e9, flops / seconds[1] / 1e9, ratio, kernels[1]->name());
}

void CompareAll() {
  absl::PrintF("form      batch     m     n     k  ours, us  GFLOP/s   oneDNN  ratio\n");
  Compare({Form::kPacked, 1, 64, 64});
  for (const int64_t m : {1, 7, 16, 128, 1024}) {
    for (const auto& [n, k] :
         {std::array{384, 384}, {1536, 384}, {384, 1536}, {3072, 768}, {768, 3072}}) {
      Compare({Form::kPacked, m, n, k});
    }
  }
  for (const Form form : {Form::kPlain, Form::kTransposedB, Form::kTransposedA}) {
    for (const auto& [m, n, k] : {std::array{8, 8, 8},
                                  {1, 1024, 1024},
                                  {64, 64, 64},
                                  {128, 10, 256},
                                  {128, 256, 784},
                                  {256, 784, 128},
                                  {512, 128, 128},
                                  {128, 512, 512},
                                  {1024, 512, 128},
                                  {128, 512, 1024},
                                  {32, 10, 4096},
                                  {1024, 1024, 1024}}) {
      Compare({form, m, n, k});
    }
    Compare({form, 64, 64, 32, 32});
  }
}

}  // namespace
}  // namespace isotrace::kernels

int main() { isotrace::kernels::CompareAll(); }
