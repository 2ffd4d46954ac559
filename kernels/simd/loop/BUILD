load("//tools:defs.bzl", "isotrace_simd_library")

# The typed loop program, for pointwise work and reductions.
isotrace_simd_library(
    name = "loop",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//kernels/reference",
        "//kernels/threading",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_highway//:math",
    ],
    visibility = [
        "//runtime/lower/onednn:__pkg__",
        "//runtime/lower/simd:__pkg__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//ir/graph",
        "//kernels/core",
        "//kernels/simd",
        "@com_google_absl//absl/types:span",
        "@com_google_highway//:hwy",
    ],
)
