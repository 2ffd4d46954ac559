load("//tools:defs.bzl", "isotrace_library")

# Buffers, layouts and the descriptions of problems, which all kernels share.
isotrace_library(
    name = "core",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//benchmarks/kernels:__pkg__",
        "//kernels:__subpackages__",
        "//runtime:__subpackages__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//ir/base",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)
