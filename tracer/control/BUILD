load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Cond, While and Scan.
isotrace_library(
    name = "control",
    srcs = glob(["*.cc"]),
    hdrs = ["//tracer:control_flow.h"] + glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir/primitives",
        "//tracer/dispatch",
    ],
    visibility = [
        "//formats/aten:__pkg__",
        "//formats/onnx/ops:__pkg__",
        "//formats/pt2:__pkg__",
        "//tracer:__pkg__",
        "//tracer/ops:__pkg__",
        "//tracer/transforms:__pkg__",
    ],
    deps = ["//tracer/capture"],
)
