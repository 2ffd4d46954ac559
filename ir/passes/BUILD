load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Inlining, matching and the passes that need nothing but the graph.
isotrace_library(
    name = "passes",
    srcs = glob(["*.cc"]),
    hdrs = [
        "//ir:inline.h",
        "//ir:matcher.h",
        "//ir:passes.h",
    ],
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir/base",
        "//ir/primitives",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/hash",
    ],
    visibility = [
        "//formats/onnx:__pkg__",
        "//formats/pt2:__pkg__",
        "//ir:__pkg__",
        "//tracer/capture:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
    ],
)
