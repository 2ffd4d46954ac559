load("//tools:defs.bzl", "isotrace_simd_library")

# The formats of packed weights, and products that round their activations.
isotrace_simd_library(
    name = "quant",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # For its dot products of bytes.
    further_targets = ["NEON_BF16"],
    implementation_deps = [
        "//ir/base",
        "//kernels/threading",
    ],
    visibility = [
        "//runtime/lower:__pkg__",
        "//runtime/lower/simd:__pkg__",
        "//runtime/weights:__pkg__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//kernels/core",
        "//kernels/simd",
        "//kernels/simd/gemm",
        "@com_google_absl//absl/types:span",
        "@com_google_highway//:hwy",
    ],
)
