load("//tools:defs.bzl", "isotrace_simd_library")

# Elimination and singular values, of real matrices.
isotrace_simd_library(
    name = "linalg",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//kernels/simd",
        "@com_google_highway//:hwy",
    ],
    visibility = ["//runtime/lower/simd:__pkg__"],
    deps = [
        "//ir/base",
        "//kernels/core",
        "//kernels/threading",
    ],
)
