load("//tools:defs.bzl", "isotrace_simd_library")

# The other convolutions, and pooling.
isotrace_simd_library(
    name = "conv",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@com_google_highway//:hwy"],
    visibility = [
        "//benchmarks/kernels:__pkg__",
        "//runtime/lower/simd:__pkg__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//kernels/core",
        "//kernels/simd",
        "//kernels/simd/gemm",
        "//kernels/threading",
        "@com_google_absl//absl/types:span",
    ],
)
