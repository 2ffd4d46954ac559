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
        ":model_folder",
        "//ir:error",
        "//tracer",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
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
    hdrs = ["adamw.h"],
    deps = ["//tracer:optimizers"],
)

isotrace_library(
    name = "fine_tuning",
    hdrs = ["fine_tuning.h"],
    deps = [
        "//runtime",
        "//tracer:optimizers",
        "//tracer:transforms",
    ],
)

isotrace_library(
    name = "training_step",
    hdrs = ["training_step.h"],
    deps = [
        ":adamw",
        "//distributed",
        "//tracer",
        "//tracer:transforms",
    ],
)

isotrace_library(
    name = "model_folder",
    srcs = ["model_folder.cc"],
    hdrs = ["model_folder.h"],
    deps = [
        "//formats:safetensors",
        "//ir:error",
        "//tracer",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)

isotrace_library(
    name = "decoder",
    srcs = [
        "decoder.cc",
        "gpt2.cc",
        "llama.cc",
    ],
    hdrs = [
        "decoder.h",
        "gpt2.h",
        "llama.h",
    ],
    deps = [
        ":layers",
        "//tracer",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "load_decoder",
    srcs = ["load_decoder.cc"],
    hdrs = ["load_decoder.h"],
    deps = [
        ":decoder",
        ":model_folder",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "sequence",
    srcs = ["sequence.cc"],
    hdrs = ["sequence.h"],
    deps = [
        ":decoder",
        "//ir:error",
        "//runtime",
        "//tracer",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "sampler",
    srcs = ["sampler.cc"],
    hdrs = ["sampler.h"],
    deps = [
        "//ir:error",
        "//tracer",
    ],
)
