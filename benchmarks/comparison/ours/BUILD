load("//tools:defs.bzl", "isotrace_binary", "isotrace_library")

isotrace_library(
    name = "worker",
    srcs = ["worker.cc"],
    hdrs = ["worker.h"],
    deps = [
        "//formats:safetensors",
        "//ir:error",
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
