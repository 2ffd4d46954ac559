load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Cuts a graph into stages, and groups their calls into kernels.
isotrace_library(
    name = "schedule",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir/base",
        "//ir/primitives",
        "//runtime/passes",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//runtime/execute:__pkg__",
        "//runtime/lower:__pkg__",
        "//tests/runtime:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "//kernels/core",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)
