load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Runs the collectives over MPI. It opens that library at run time, and only under a launcher.
isotrace_library(
    name = "distributed",
    hdrs = [
        "collectives.h",
        "data_parallel.h",
    ],
    implementation_deps = ["//distributed/mpi"],
    visibility = ["//visibility:public"],
    deps = [":collectives"],
)

# The ops, to trace, print, save and differentiate. Alone, it runs them in a world of one.
isotrace_library(
    name = "collectives",
    srcs = [
        "collectives.cc",
        "data_parallel.cc",
        "rules.cc",
    ],
    hdrs = [
        "collectives.h",
        "data_parallel.h",
    ],
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        ":ops",
        ":transport",
        "//tracer:transforms",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = ["//tracer"],
    # It registers the ops and their rules.
    alwayslink = True,
)

isotrace_library(
    name = "ops",
    hdrs = ["ops.h"],
    deps = ["//tracer:mode_stack"],
)

isotrace_library(
    name = "transport",
    srcs = ["transport.cc"],
    hdrs = ["transport.h"],
    # For the loops of its reductions.
    copts = ["-O3"],
    visibility = [":__subpackages__"],
    deps = ["//tracer:mode_stack"],
)
