load("//tools:defs.bzl", "isotrace_library")

# The primitives' schemas, traits and shape rules.
isotrace_library(
    name = "primitives",
    srcs = glob(["*.cc"]),
    hdrs = ["//ir:primitives.h"],
    implementation_deps = [
        "//ir/base",
        "//ir/sizes",
    ],
    visibility = [
        "//ir:__pkg__",
        "//ir/passes:__pkg__",
        "//ir/text:__pkg__",
        "//kernels/reference:__pkg__",
        "//runtime:__subpackages__",
        "//tracer:__subpackages__",
    ],
    deps = ["//ir/graph"],
    # Ops register themselves, so that a parsed graph can name one that no code mentions.
    alwayslink = True,
)
