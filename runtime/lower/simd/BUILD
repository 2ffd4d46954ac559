load("//tools:defs.bzl", "isotrace_library")

# The provider of our own kernels.
isotrace_library(
    name = "simd",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "//ir/graph",
        "//ir/primitives",
        "//kernels/onednn:bf16",
        "//kernels/reference",
        "//kernels/simd/attention",
        "//kernels/simd/axis",
        "//kernels/simd/conv",
        "//kernels/simd/fourier",
        "//kernels/simd/gemm",
        "//kernels/simd/index",
        "//kernels/simd/linalg",
        "//kernels/simd/loop",
        "//kernels/simd/quant",
        "//runtime/lower",
        "//runtime/passes",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
    visibility = ["//runtime/execute:__pkg__"],
    # Each file registers its rules.
    alwayslink = True,
)
