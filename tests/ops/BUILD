load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "paths",
    srcs = ["paths.cc"],
    hdrs = ["paths.h"],
    deps = [
        "//runtime",
        "//tests/runtime:compare",
        "//tests/support:tensors",
        "@com_google_googletest//:gtest",
    ],
)

isotrace_test(
    name = "ops_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":paths",
        "//tracer",
        "//tracer:transforms",
    ],
)
