load("//tools:defs.bzl", "isotrace_library", "isotrace_test")

isotrace_library(
    name = "small_bert",
    testonly = True,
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
    data = [
        "//examples:encoder",
        "//examples:quickstart",
    ],
    deps = [
        ":small_bert",
        "@com_google_absl//absl/strings",
    ],
)
