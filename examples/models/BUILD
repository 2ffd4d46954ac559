load("//tools:defs.bzl", "isotrace_library")

package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//examples:__subpackages__",
    "//tests:__subpackages__",
])

isotrace_library(
    name = "layers",
    srcs = ["layers.cc"],
    hdrs = ["layers.h"],
    deps = [
        "//ir:error",
        "//tracer",
    ],
)

isotrace_library(
    name = "bert",
    srcs = [
        "bert.cc",
        "load_bert.cc",
    ],
    hdrs = [
        "bert.h",
        "load_bert.h",
    ],
    deps = [
        ":layers",
        "//formats:safetensors",
        "//ir:error",
        "//tracer",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)

isotrace_library(
    name = "transformer",
    srcs = ["transformer.cc"],
    hdrs = ["transformer.h"],
    deps = [
        ":layers",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "adamw",
    srcs = ["adamw.cc"],
    hdrs = ["adamw.h"],
    deps = ["//tracer"],
)

isotrace_library(
    name = "training_step",
    hdrs = ["training_step.h"],
    deps = [
        ":adamw",
        "//tracer",
        "//tracer:transforms",
    ],
)
