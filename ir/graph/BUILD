load("//tools:defs.bzl", "isotrace_library")

# Types, ops and graphs.
isotrace_library(
    name = "graph",
    srcs = glob(["*.cc"]),
    hdrs = [
        "//ir:attr.h",
        "//ir:graph.h",
        "//ir:node.h",
        "//ir:op.h",
        "//ir:type.h",
        "//ir:verifier.h",
    ] + glob(["*.h"]),
    implementation_deps = [
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats/onnx:__pkg__",
        "//formats/pt2:__pkg__",
        "//formats/safetensors:__pkg__",
        "//ir:__pkg__",
        "//ir/passes:__pkg__",
        "//ir/primitives:__pkg__",
        "//ir/text:__pkg__",
        "//kernels/reference:__pkg__",
        "//kernels/simd/loop:__pkg__",
        "//runtime:__subpackages__",
        "//tests:__subpackages__",
        "//tracer:__subpackages__",
    ],
    deps = [
        "//ir/base",
        "//ir/sizes",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
    ],
    # Ops register themselves.
    alwayslink = True,
)
