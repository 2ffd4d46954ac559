load("//tools:defs.bzl", "isotrace_library")

# The back end that runs single ops on the same kernels.
isotrace_library(
    name = "eager",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/primitives",
        "//runtime/execute",
        "//runtime/passes",
        "//tracer:reference_backend",
        "@com_google_absl//absl/base:no_destructor",
    ],
    visibility = ["//runtime:__pkg__"],
    deps = ["//tracer/dispatch"],
    # It registers the back end.
    alwayslink = True,
)
