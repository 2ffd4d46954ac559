load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "checks",
    hdrs = ["checks.h"],
    deps = ["//tests/support:tensors"],
)

isotrace_test(
    name = "nn_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":checks",
        "//tracer",
        "//tracer:reference_backend",
        "//tracer:transforms",
    ],
)
