load("//tools:defs.bzl", "isotrace_library")

# Which passes run, and in what order, given the options and the providers.
isotrace_library(
    name = "optimize",
    srcs = ["optimize.cc"],
    hdrs = ["optimize.h"],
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
