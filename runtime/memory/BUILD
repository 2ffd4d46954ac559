load("//tools:defs.bzl", "isotrace_library")

# Large allocations, and the planning of an arena.
isotrace_library(
    name = "memory",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "//kernels/core",
    ],
    visibility = [
        "//runtime/execute:__pkg__",
        "//runtime/plan:__pkg__",
        "//runtime/weights:__pkg__",
        "//tests/runtime:__pkg__",
    ],
    deps = [
        "//kernels/threading",
        "@com_google_absl//absl/types:span",
    ],
)
