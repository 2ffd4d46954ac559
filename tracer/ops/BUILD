load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# The op functions, and the composites behind them.
isotrace_library(
    name = "ops",
    srcs = glob(["**/*.cc"]),
    hdrs = ["//tracer:ops.h"] + glob(["**/*.h"]),
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir/primitives",
        "//tracer/control",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats/aten:__pkg__",
        "//formats/onnx:__pkg__",
        "//formats/pt2:__pkg__",
        "//runtime/passes:__pkg__",
        "//tests/docs:__pkg__",
        "//tracer:__pkg__",
        "//tracer/transforms:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//ir/graph",
        "//tracer/dispatch",
    ],
    # Composites register themselves, so that a parsed graph can name one that no code mentions.
    alwayslink = True,
)

filegroup(
    name = "public_headers",
    srcs = glob(
        ["**/*.h"],
        exclude = [
            "building_blocks.h",
            "emulation.h",
            "nn/helpers.h",
            "nn/windows.h",
        ],
    ),
    visibility = ["//tracer:__pkg__"],
)
