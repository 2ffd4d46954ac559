load("//tools:defs.bzl", "isotrace_library")

# The back end that runs single ops on the same kernels.
isotrace_library(
    name = "eager",
    srcs = glob(["*.cc"]),
    implementation_deps = [
        "//ir/primitives",
        "//runtime/execute",
        "//runtime/passes",
        "//tracer:reference_backend",
        "//tracer/dispatch",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_set",
    ],
    visibility = ["//runtime:__pkg__"],
    # It registers the back end.
    alwayslink = True,
)
