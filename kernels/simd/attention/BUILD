load("//tools:defs.bzl", "isotrace_simd_library")

# Scaled dot-product attention.
isotrace_simd_library(
    name = "attention",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//kernels/simd",
        "//kernels/simd/gemm",
        "//kernels/threading",
        "@com_google_highway//:hwy",
    ],
    visibility = ["//runtime/lower/simd:__pkg__"],
    deps = ["//kernels/core"],
)
