load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "cases",
    srcs = [
        "cases.cc",
        "composite_cases.cc",
        "control_flow_cases.cc",
        "core_op_cases.cc",
        "layer_cases.cc",
        "math_cases.cc",
        "primitive_cases.cc",
    ],
    hdrs = ["cases.h"],
    visibility = [
        "//tests/aarch64:__pkg__",
        "//tests/fuzz:__pkg__",
        "//tests/runtime:__pkg__",
    ],
    deps = [
        "//ir",
        "//tracer",
        "//tracer:transforms",
    ],
)

isotrace_test(
    name = "rules_test",
    size = "medium",
    deps = [
        ":cases",
        "//ir",
        "//tests/support:tensors",
        "//tracer:reference_backend",
        "//tracer/transforms",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "transforms_test",
    srcs = [
        "custom_rules_test.cc",
        "derivatives_test.cc",
        "vmap_test.cc",
    ],
    deps = [
        "//tests/support:tensors",
        "//tracer",
        "//tracer:reference_backend",
        "//tracer:transforms",
    ],
)

isotrace_test(
    name = "compiled_test",
    deps = [
        ":cases",
        "//examples/models:transformer",
        "//runtime",
        "//tests/support:tensors",
        "//tracer:reference_backend",
    ],
)
