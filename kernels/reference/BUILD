load("//tools:defs.bzl", "isotrace_library")

package(default_visibility = ["//:internal"])

isotrace_library(
    name = "reference",
    srcs = glob(["*.cc"]),
    hdrs = ["kernels.h"],
    implementation_deps = [
        ":internals",
        ":random",
        "//ir:error",
        "//ir:internals",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
    deps = [
        "//ir:dtype",
        "//ir:graph",
        "//ir:type",
        "//kernels:buffer",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "internals",
    hdrs = [
        "cursor.h",
        "elements.h",
        "families.h",
    ],
    visibility = ["//visibility:private"],
    deps = ["//kernels:buffer"],
)

isotrace_library(
    name = "random",
    hdrs = ["random.h"],
    deps = ["//ir:dtype"],
)
