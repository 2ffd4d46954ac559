load("//tools:defs.bzl", "isotrace_library")

# Cond, While and Scan.
isotrace_library(
    name = "control",
    srcs = glob(["*.cc"]),
    hdrs = ["//tracer:control_flow.h"] + glob(["*.h"]),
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
