load("//tools:defs.bzl", "isotrace_library")

# The provider of oneDNN's kernels.
isotrace_library(
    name = "onednn",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//kernels/onednn",
        "//kernels/simd/gemm",
        "//kernels/simd/loop",
        "//runtime/passes",
    ],
    visibility = ["//runtime/execute:__pkg__"],
    deps = ["//runtime/lower"],
    # Each file registers its rules.
    alwayslink = True,
)
