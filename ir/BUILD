load("//tools:defs.bzl", "isotrace_library")

# The headers here are public. The code behind each is in a room: a folder below this one.
exports_files(
    glob(["*.h"]),
    visibility = [":__subpackages__"],
)

# Graphs: building, editing, verifying, printing and parsing. It needs only Abseil.
isotrace_library(
    name = "ir",
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "//ir/graph",
        "//ir/passes",
        "//ir/primitives",
        "//ir/sizes",
        "//ir/text",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# The examples of release 0.1.0 name it.
alias(
    name = "error",
    actual = ":ir",
    visibility = ["//examples:__subpackages__"],
)
