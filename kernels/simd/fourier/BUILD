load("//tools:defs.bzl", "isotrace_simd_library")

# Fourier transforms of any length.
isotrace_simd_library(
    name = "fourier",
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
