load("//tools:defs.bzl", "isotrace_simd_library")

# Strided copies, embedding bags, and the positions of what is true.
isotrace_simd_library(
    name = "index",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//kernels/simd",
        "//kernels/simd/gemm",
        "@com_google_highway//:hwy",
    ],
    visibility = [
        "//runtime/lower/simd:__pkg__",
        "//runtime/plan:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//kernels/core",
        "//kernels/threading",
        "@com_google_absl//absl/types:span",
    ],
)
