// Times our matrix product against oneDNN's in alternating rounds, which is what the runtime's
// choice between them rests on. OMP_NUM_THREADS sets the threads.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <vector>

#include "absl/strings/str_format.h"
#include "hwy/aligned_allocator.h"
#include "isotrace/kernels/onednn/matmul.h"
#include "isotrace/kernels/parallel.h"
#include "isotrace/kernels/simd/gemm.h"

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

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void Compare(const Case& c) {
  const bool packed = c.form == Form::kPacked;
  const Matmul matmul{.a = Matrix(c.batch, c.m, c.k, c.form == Form::kTransposedA),
                      .b = Matrix(c.batch, c.k, c.n, c.form == Form::kTransposedB),
                      .out = Matrix(c.batch, c.m, c.n, false),
                      .panel_width = packed ? PanelWidth() : 0};
  const std::array<KernelPtr, 2> kernels = {PrepareGemm(matmul), PrepareOneDnnMatmul(matmul)};
  if (kernels[1] == nullptr) return;

  // A model's weights do not stay in cache, so calls take turns among 48 MB of them.
  const int64_t b_floats = c.batch * Product(PackedSizes(c.k, c.n));
  const int64_t copies = packed && b_floats > 50'000 ? CeilDiv<int64_t>(12'000'000, b_floats) : 1;
  hwy::AlignedVector<float> a(matmul.a.numel(), 0.5F);
  hwy::AlignedVector<float> b(b_floats * copies, 0.25F);
  hwy::AlignedVector<float> out(matmul.out.numel());
  hwy::AlignedVector<std::byte> scratch(
      std::max(kernels[0]->scratch_bytes(), kernels[1]->scratch_bytes()));

  const double flops = 2.0 * static_cast<double>(matmul.out.numel() * c.k);
  const int calls = static_cast<int>(std::clamp(3e8 / flops, 1.0, 50.0));
  std::array<std::vector<double>, 2> seconds;
  std::vector<double> ratios;
  int64_t turn = 0;
  for (int round = 0; round < 15; ++round) {
    for (size_t i = 0; i < kernels.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) {
        const std::array<void*, 3> operands = {a.data(), &b[turn++ % copies * b_floats],
                                               out.data()};
        kernels[i]->Run(operands.data(), scratch.data());
      }
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      seconds[i].push_back(elapsed.count() / calls);
    }
    ratios.push_back(seconds[1].back() / seconds[0].back());
  }
  absl::PrintF("%-9s %5d %5d %5d %5d %9.1f %8.1f %8.1f %6.2f  %s\n",
               kFormNames[static_cast<size_t>(c.form)], c.batch, c.m, c.n, c.k,
               Median(seconds[0]) * 1e6, flops / Median(seconds[0]) / 1e9,
               flops / Median(seconds[1]) / 1e9, Median(ratios), kernels[1]->name());
}

void CompareAll() {
  const ScopedThreadLimit limit(DefaultThreadCount());
  absl::PrintF("form      batch     m     n     k  ours, us  GFLOP/s   oneDNN  ratio\n");
  Compare({Form::kPacked, 1, 64, 64});
  for (const int64_t m : {1, 7, 28, 128, 512}) {
    for (const auto& [n, k] : {std::array{384, 384}, {1536, 384}, {384, 1536}, {3072, 768}}) {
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
                                  {1024, 1024, 1024}}) {
      Compare({form, m, n, k});
    }
    Compare({form, 64, 64, 32, 32});
  }
}

}  // namespace
}  // namespace isotrace::kernels

int main() { isotrace::kernels::CompareAll(); }
