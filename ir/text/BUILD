load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Reads the text form of a graph.
isotrace_library(
    name = "text",
    srcs = glob(["*.cc"]),
    hdrs = ["//ir:parser.h"] + glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir/base",
        "//ir/primitives",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats/saved:__pkg__",
        "//ir:__pkg__",
        "//tests/fuzz:__pkg__",
        "//tracer/capture:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)
