load("//tools:defs.bzl", "isotrace_library")

# ONNX's operators in terms of our op functions.
isotrace_library(
    name = "ops",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # The time goes into the op functions that these call.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    visibility = ["//formats/onnx:__pkg__"],
    deps = [
        "//formats/onnx:reader",
        "//tracer/control",
    ],
    alwayslink = True,
)
