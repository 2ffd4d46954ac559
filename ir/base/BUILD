load("//tools:defs.bzl", "isotrace_library")

# Errors, dtypes, limits and names.
isotrace_library(
    name = "base",
    srcs = glob(["*.cc"]),
    hdrs = [
        "//ir:dtype.h",
        "//ir:error.h",
        "//ir:printable.h",
    ] + glob(["*.h"]),
    visibility = [
        "//formats:__subpackages__",
        "//ir:__subpackages__",
        "//kernels:__subpackages__",
        "//runtime:__subpackages__",
        "//tests/support:__pkg__",
        "//tracer:__subpackages__",
    ],
    deps = [
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
