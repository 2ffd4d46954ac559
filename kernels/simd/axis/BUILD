load("//tools:defs.bzl", "isotrace_simd_library")

# Running totals, sorting and searching along one dimension.
isotrace_simd_library(
    name = "axis",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@com_google_highway//hwy/contrib/sort:vqsort"],
    visibility = ["//runtime/lower/simd:__pkg__"],
    deps = [
        "//ir/base",
        "//kernels/core",
        "//kernels/threading",
    ],
)
