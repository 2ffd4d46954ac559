load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Grad, Vmap and the rest, and the rules of each op.
isotrace_library(
    name = "transforms",
    srcs = glob(["*.cc"]),
    hdrs = ["//tracer:transforms.h"] + glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//ir/base",
        "//ir/primitives",
        "//tracer/control",
        "@com_google_absl//absl/base:no_destructor",
    ],
    visibility = [
        "//formats/pt2:__pkg__",
        "//tests/transforms:__pkg__",
        "//tracer:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "//tracer/capture",
        "//tracer/dispatch",
        "//tracer/ops",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

exports_files(
    [
        "flat.h",
        "options.h",
        "rules.h",
    ],
    visibility = ["//tracer:__pkg__"],
)
