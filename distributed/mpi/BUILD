load("//tools:defs.bzl", "isotrace_library")

isotrace_library(
    name = "mpi",
    srcs = glob(["*.cc"]),
    hdrs = ["library.h"],
    linkopts = ["-ldl"],
    visibility = ["//distributed:__pkg__"],
    deps = [
        "//distributed:transport",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
    # It registers itself.
    alwayslink = True,
)
