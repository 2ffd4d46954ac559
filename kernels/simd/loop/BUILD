load("//tools:defs.bzl", "isotrace_simd_library")

# The typed loop program, for pointwise work and reductions.
isotrace_simd_library(
    name = "loop",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//kernels/threading",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_highway//:hwy",
        "@com_google_highway//:math",
    ],
    visibility = [
        "//runtime/lower:__pkg__",
        "//runtime/passes:__pkg__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//kernels/core",
        "//kernels/simd",
        "@com_google_absl//absl/types:span",
    ],
)
