load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

# The tests of docs/isolation.md. None depends on the runtime or on oneDNN.

isotrace_test_library(
    name = "nesting_suite",
    srcs = [
        "no_mark_suite.cc",
        "rules_suite.cc",
    ],
    hdrs = ["nesting.h"],
    deps = [
        "//ir",
        "//tests/support:random_program",
        "//tests/support:tensors",
        "//tracer",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

# Fake and symbolic traces, with no kernel linked.
isotrace_test(
    name = "shape_only_test",
    tags = ["threads"],
    deps = [
        ":nesting_suite",
        "//tests/support:tensors",
    ],
)

isotrace_test(
    name = "real_test",
    tags = ["threads"],
    deps = [
        ":nesting_suite",
        "//tests/support:tensors",
        "//tracer:reference_backend",
    ],
)

isotrace_test(
    name = "gradients_test",
    tags = ["threads"],
    deps = [
        "//tests/support:tensors",
        "//tracer:reference_backend",
        "//tracer:transforms",
    ],
)
