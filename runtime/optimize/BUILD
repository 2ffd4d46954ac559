load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Which passes run, and in what order, given the options and the providers.
isotrace_library(
    name = "optimize",
    srcs = ["optimize.cc"],
    hdrs = ["optimize.h"],
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir",
        "//runtime/passes",
        "//tracer/dispatch",
        "@com_google_absl//absl/algorithm:container",
    ],
    visibility = ["//runtime:__pkg__"],
    deps = [
        "//ir/graph",
        "//runtime:compile_options",
        "//runtime/lower",
    ],
)
