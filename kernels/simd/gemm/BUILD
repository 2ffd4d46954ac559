load("//tools:defs.bzl", "isotrace_simd_library")

# Matrix products, and convolutions as such.
isotrace_simd_library(
    name = "gemm",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@com_google_absl//absl/functional:function_ref"],
    visibility = [
        "//benchmarks/kernels:__pkg__",
        "//kernels/simd/attention:__pkg__",
        "//kernels/simd/conv:__pkg__",
        "//kernels/simd/index:__pkg__",
        "//kernels/simd/quant:__pkg__",
        "//runtime:__subpackages__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//kernels/core",
        "//kernels/simd",
        "//kernels/threading",
        "@com_google_absl//absl/types:span",
        "@com_google_highway//:hwy",
    ],
)
