load("//tools:defs.bzl", "isotrace_library")

isotrace_library(
    name = "buffer",
    hdrs = ["buffer.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir:dtype",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)
