load("//tools:defs.bzl", "isotrace_library")

isotrace_library(
    name = "model",
    srcs = ["model.cc"],
    hdrs = ["model.h"],
    implementation_deps = [
        "//formats/onnx",
        "//formats/pt2",
        "//formats/saved",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//bindings:__subpackages__",
        "//cli:__pkg__",
    ],
    deps = [
        "//formats:model_state",
        "//formats:onnx",
        "//formats/io",
        "//ir",
        "//tracer",
    ],
)
