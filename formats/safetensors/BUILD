load("//tools:defs.bzl", "isotrace_library")

# Reads and writes safetensors files.
isotrace_library(
    name = "safetensors",
    srcs = glob(["*.cc"]),
    hdrs = ["//formats:safetensors.h"] + glob(["*.h"]),
    implementation_deps = [
        "//ir/graph",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats:__pkg__",
        "//formats/saved:__pkg__",
    ],
    deps = [
        "//formats/io",
        "//ir/base",
        "//tracer/dispatch",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)
