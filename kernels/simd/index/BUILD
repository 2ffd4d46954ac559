load("//tools:defs.bzl", "isotrace_simd_library")

# Copies and indexing.
isotrace_simd_library(
    name = "index",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//kernels/simd/gemm",
        "//kernels/threading",
    ],
    visibility = [
        "//runtime/lower/simd:__pkg__",
        "//runtime/plan:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//kernels/core",
    ],
)
