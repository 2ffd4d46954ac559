load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "small_models",
    srcs = ["small_models.cc"],
    hdrs = ["small_models.h"],
    deps = [
        "//examples/models:bert",
        "//examples/models:decoder",
        "//formats:safetensors",
        "//ir",
        "//tracer",
    ],
)

isotrace_test(
    name = "bert_test",
    deps = [
        ":small_models",
        "//examples/models:bert",
        "//ir",
        "//tracer",
        "//tracer:reference_backend",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "generation_test",
    deps = [
        ":small_models",
        "//examples:arguments",
        "//examples/models:load_decoder",
        "//examples/models:sampler",
        "//examples/models:sequence",
        "//ir",
        "//tracer",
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
        "//examples:backend",
        "//examples:decode",
        "//examples:encoder",
        "//examples:finetune",
        "//examples:generate",
        "//examples:nested_trace",
        "//examples:partitioner",
        "//examples:per_sample_gradients",
        "//examples:quickstart",
        "//examples:train",
    ],
    deps = [
        ":small_models",
        "//formats:safetensors",
        "//tests/formats:exported",
        "//tests/support:tensors",
        "@com_google_absl//absl/strings",
    ],
)
