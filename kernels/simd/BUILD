load("//tools:defs.bzl", "isotrace_simd_library")

# The vectors and the vector functions that the rooms below share.
isotrace_simd_library(
    name = "simd",
    hdrs = glob(["*.h"]),
    visibility = ["//kernels:__subpackages__"],
    deps = ["@com_google_highway//:hwy"],
)
