load("//tools:defs.bzl", "isotrace_library")

# What every importer of models shares.
isotrace_library(
    name = "import",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//formats/io",
        "//ir/base",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats/onnx:__pkg__",
        "//formats/pt2:__pkg__",
    ],
    deps = [
        "//ir/sizes",
        "@com_google_absl//absl/status",
    ],
)
