load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

_EXAMPLES = [
    "kernels_test.cc",
    "runtime_test.cc",
    "tour_test.cc",
    "tracer_test.cc",
]

isotrace_test_library(
    name = "support",
    hdrs = [
        "example.h",
        "read_text.h",
    ],
    deps = [
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
    ],
)

isotrace_test(
    name = "examples_test",
    srcs = _EXAMPLES,
    data = ["//docs"],
    deps = [
        ":support",
        "//distributed",
        "//formats:dlpack",
        "//formats:onnx",
        "//formats:pt2",
        "//formats:safetensors",
        "//formats:saved_program",
        "//formats/aten",
        "//ir",
        "//runtime",
        "//runtime/lower",
        "//tests/formats:exported",
        "//tests/formats:onnx_model",
        "//tests/runtime:compare",
        "//tests/support:tensors",
        "//tracer",
        "//tracer:mode_stack",
        "//tracer:optimizers",
        "//tracer:transforms",
        "//tracer/ops",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/time",
    ],
)

isotrace_test(
    name = "pages_test",
    data = _EXAMPLES + [
        "//:README.md",
        "//docs",
        "//tools/op_table",
    ],
    deps = [
        ":support",
        "@com_google_absl//absl/strings",
    ],
)
