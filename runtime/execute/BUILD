load("//tools:defs.bzl", "if_onednn", "isotrace_library")

# Runs the stages of a graph, with plans for each choice of sizes.
isotrace_library(
    name = "execute",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "//ir/primitives",
        "//kernels/threading",
        "//runtime/lower/simd",
        "//runtime/passes",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/strings",
    ] + if_onednn(["//runtime/lower/onednn"]),
    visibility = [
        "//runtime:__pkg__",
        "//runtime/eager:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "//runtime/lower",
        "//runtime/memory",
        "//runtime/plan",
        "//runtime/schedule",
        "//runtime/weights",
        "//tracer/dispatch",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/types:span",
    ],
)
