load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# The compiler's passes and analyses, from graph to graph.
isotrace_library(
    name = "passes",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir/base",
        "//ir/primitives",
        "//tracer/capture",
        "//tracer/dispatch",
        "//tracer/ops",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
    visibility = [
        "//runtime:__subpackages__",
        "//tests/runtime:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "//kernels/core",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/types:span",
    ],
    # It registers the op that stands for recognised attention.
    alwayslink = True,
)
