load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "small_bert",
    srcs = ["small_bert.cc"],
    hdrs = ["small_bert.h"],
    deps = [
        "//examples/models:bert",
        "//formats:safetensors",
        "//ir:error",
        "//tracer",
    ],
)

isotrace_test(
    name = "bert_test",
    deps = [
        ":small_bert",
        "//examples/models:bert",
        "//ir:error",
        "//tracer",
        "//tracer:reference_backend",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "training_test",
    deps = [
        "//examples/models:adamw",
        "//examples/models:transformer",
        "//tracer",
        "//tracer:reference_backend",
    ],
)

isotrace_test(
    name = "programs_test",
    size = "medium",
    data = [
        "//examples:encoder",
        "//examples:nested_trace",
        "//examples:partitioner",
        "//examples:per_sample_gradients",
        "//examples:quickstart",
        "//examples:train",
    ],
    deps = [
        ":small_bert",
        "@com_google_absl//absl/strings",
    ],
)
