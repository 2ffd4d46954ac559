load("//tools:defs.bzl", "isotrace_simd_library")

# The formats of packed weights.
isotrace_simd_library(
    name = "quant",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//kernels/threading"],
    visibility = [
        "//runtime/lower:__pkg__",
        "//runtime/weights:__pkg__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//kernels/simd",
        "//kernels/simd/gemm",
        "@com_google_absl//absl/types:span",
        "@com_google_highway//:hwy",
    ],
)
