load("//tools:defs.bzl", "isotrace_binary", "isotrace_library")

package(default_visibility = ["//tests:__subpackages__"])

exports_files(["nested_trace.py"])

isotrace_binary(
    name = "quickstart",
    srcs = ["quickstart.cc"],
    deps = [
        ":timing",
        "//runtime",
        "//tracer",
        "@com_google_absl//absl/strings:str_format",
    ],
)

isotrace_binary(
    name = "encoder",
    srcs = ["encoder.cc"],
    deps = [
        ":arguments",
        ":timing",
        "//examples/models:bert",
        "//runtime",
        "//tracer",
        "@com_google_absl//absl/strings:str_format",
    ],
)

isotrace_binary(
    name = "generate",
    srcs = ["generate.cc"],
    deps = [
        ":arguments",
        ":timing",
        "//examples/models:load_decoder",
        "//examples/models:sampler",
        "//examples/models:sequence",
        "//ir:error",
        "//runtime",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

isotrace_binary(
    name = "train",
    srcs = ["train.cc"],
    deps = [
        ":arguments",
        ":timing",
        "//examples/models:training_step",
        "//examples/models:transformer",
        "//formats:safetensors",
        "//runtime",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

isotrace_binary(
    name = "decode",
    srcs = ["decode.cc"],
    deps = [
        ":arguments",
        ":timing",
        "//formats:pt2",
        "//runtime",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_binary(
    name = "finetune",
    srcs = ["finetune.cc"],
    deps = [
        ":arguments",
        "//examples/models:fine_tuning",
        "//formats:pt2",
        "//formats:safetensors",
        "//formats:saved_program",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_binary(
    name = "per_sample_gradients",
    srcs = ["per_sample_gradients.cc"],
    deps = [
        "//tracer",
        "//tracer:reference_backend",
        "//tracer:transforms",
    ],
)

isotrace_binary(
    name = "nested_trace",
    srcs = ["nested_trace.cc"],
    deps = ["//tracer"],
)

isotrace_binary(
    name = "partitioner",
    srcs = ["partitioner.cc"],
    deps = [
        "//tracer",
        "//tracer:reference_backend",
    ],
)

isotrace_library(
    name = "timing",
    hdrs = ["timing.h"],
    visibility = ["//benchmarks:__subpackages__"],
)

isotrace_library(
    name = "arguments",
    srcs = ["arguments.cc"],
    hdrs = ["arguments.h"],
    deps = [
        "//ir:error",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_binary(
    name = "backend",
    srcs = ["backend.cc"],
    deps = [
        "//formats:pt2",
        "//ir",
        "//runtime",
        "//tracer",
        "@com_google_absl//absl/strings:str_format",
    ],
)
