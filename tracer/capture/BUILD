load("//tools:defs.bzl", "isotrace_library")

# Traces and programs, and the edits that trace again.
isotrace_library(
    name = "capture",
    srcs = glob(["*.cc"]),
    hdrs = [
        "//tracer:decompositions.h",
        "//tracer:partition.h",
        "//tracer:program.h",
        "//tracer:rewrite.h",
        "//tracer:trace.h",
        "//tracer:trace_options.h",
        "//tracer:tree.h",
        "//tracer:tree_spec.h",
    ] + glob(
        ["*.h"],
        exclude = ["stages.h"],
    ),
    implementation_deps = [
        ":stages",
        "//ir/primitives",
        "//ir/text",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats/onnx:__pkg__",
        "//formats/pt2:__pkg__",
        "//formats/saved:__pkg__",
        "//runtime/lower:__pkg__",
        "//runtime/passes:__pkg__",
        "//tracer:__pkg__",
        "//tracer/control:__pkg__",
        "//tracer/transforms:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//ir/graph",
        "//ir/passes",
        "//ir/sizes",
        "//tracer/dispatch",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/types:span",
    ],
    # It registers the `partition` op, and opens calls for the parser.
    alwayslink = True,
)

isotrace_library(
    name = "stages",
    hdrs = ["stages.h"],
    visibility = ["//bindings/python/native:__pkg__"],
)
