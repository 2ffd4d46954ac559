load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# The ready-made modes.
isotrace_library(
    name = "modes",
    srcs = glob(["*.cc"]),
    hdrs = ["//tracer:modes.h"],
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir/graph",
        "//ir/primitives",
    ],
    visibility = ["//tracer:__pkg__"],
    deps = ["//tracer/dispatch"],
)
