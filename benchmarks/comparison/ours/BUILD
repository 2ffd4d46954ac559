load("//tools:defs.bzl", "isotrace_binary", "isotrace_library")

isotrace_library(
    name = "worker",
    srcs = ["worker.cc"],
    hdrs = ["worker.h"],
    deps = [
        "//formats:safetensors",
        "//ir",
        "//tracer",
        "@nlohmann_json//:json",
    ],
)

isotrace_binary(
    name = "tracing",
    srcs = ["tracing.cc"],
    deps = [
        ":worker",
        "//examples/models:bert",
        "//tracer",
        "//tracer:reference_backend",
    ],
)

isotrace_library(
    name = "mlp",
    hdrs = ["mlp.h"],
    deps = [
        ":worker",
        "//examples/models:layers",
    ],
)

isotrace_library(
    name = "options",
    hdrs = ["options.h"],
    deps = [
        ":worker",
        "//runtime",
    ],
)

isotrace_binary(
    name = "inference",
    srcs = ["inference.cc"],
    deps = [
        ":options",
        ":worker",
        "//examples/models:bert",
        "//formats:onnx",
        "//formats:pt2",
        "//formats:saved_program",
        "//runtime",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_binary(
    name = "training",
    srcs = ["training.cc"],
    deps = [
        ":mlp",
        ":worker",
        "//examples/models:training_step",
        "//examples/models:transformer",
        "//runtime",
    ],
)

isotrace_binary(
    name = "programs",
    srcs = ["programs.cc"],
    deps = [
        ":worker",
        "//examples:timing",
        "//examples/models:fine_tuning",
        "//examples/models:load_decoder",
        "//examples/models:sequence",
        "//examples/models:transformer",
        "//formats:pt2",
        "//formats:safetensors",
        "//formats:saved_program",
        "//runtime",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "bandwidth",
    srcs = ["bandwidth.cc"],
    hdrs = ["bandwidth.h"],
    deps = [
        "//examples:timing",
        "//ir",
    ],
)

isotrace_binary(
    name = "generation",
    srcs = ["generation.cc"],
    deps = [
        ":bandwidth",
        ":options",
        ":worker",
        "//examples/models:load_decoder",
        "//examples/models:sampler",
        "//examples/models:sequence",
        "//runtime",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)
