load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Reads torch.export archives.
isotrace_library(
    name = "pt2",
    srcs = glob(
        ["*.cc"],
        exclude = ["collectives.cc"],
    ),
    hdrs = ["//formats:pt2.h"] + glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        ":collectives",
        "//formats/aten",
        "//ir/graph",
        "//ir/passes",
        "//tracer/control",
        "//tracer/ops",
        "//tracer/transforms",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats:__pkg__",
        "//formats/model:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//formats:model_state",
        "//formats/import",
        "//formats/io",
        "//ir/base",
        "//ir/sizes",
        "//tracer/capture",
        "//tracer/dispatch",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "collectives",
    srcs = ["collectives.cc"],
    copts = LIGHTLY_OPTIMISED,
    deps = [
        "//distributed:collectives",
        "//formats/aten",
    ],
    # Its family registers itself.
    alwayslink = True,
)
