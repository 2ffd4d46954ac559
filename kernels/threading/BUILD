load("//tools:defs.bzl", "isotrace_library")

# The thread pool, and the parallel loops that a run context offers.
isotrace_library(
    name = "threading",
    srcs = glob(["*.cc"]),
    hdrs = ["//kernels:run_context.h"] + glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    visibility = [
        "//benchmarks/kernels:__pkg__",
        "//kernels:__subpackages__",
        "//runtime:__subpackages__",
        "//tests/kernels/fast:__pkg__",
        "//tests/runtime:__pkg__",
    ],
    deps = [
        "//kernels/core",
        "@com_google_absl//absl/functional:function_ref",
    ],
)
