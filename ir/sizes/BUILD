load("//tools:defs.bzl", "isotrace_library")

# Symbolic sizes, and the guards on them.
isotrace_library(
    name = "sizes",
    srcs = glob(["*.cc"]),
    hdrs = [
        "//ir:range.h",
        "//ir:shape_env.h",
        "//ir:sym_int.h",
    ] + glob(["*.h"]),
    implementation_deps = [
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats/import:__pkg__",
        "//formats/pt2:__pkg__",
        "//ir:__pkg__",
        "//ir/graph:__pkg__",
        "//ir/primitives:__pkg__",
        "//tracer/capture:__pkg__",
        "//tracer/dispatch:__pkg__",
    ],
    deps = [
        "//ir/base",
        "@com_google_absl//absl/functional:function_ref",
    ],
)
