load("//tools:defs.bzl", "isotrace_library")

# Prepared kernels and the places of their operands.
isotrace_library(
    name = "plan",
    srcs = glob(["*.cc"]),
    hdrs = ["//runtime:profile.h"] + glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "//kernels/simd/index",
        "//runtime/memory",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
    visibility = [
        "//runtime/execute:__pkg__",
        "//runtime/lower:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "//kernels/core",
        "//kernels/threading",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/types:span",
    ],
)
