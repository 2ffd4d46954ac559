load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "harness",
    srcs = ["harness.cc"],
    hdrs = ["harness.h"],
    deps = [
        "//cli:commands",
        "//formats:safetensors",
        "//tests/formats:exported",
        "//tests/support:tensors",
        "//tracer",
        "@com_google_googletest//:gtest",
    ],
)

isotrace_test(
    name = "commands_test",
    srcs = glob(["*_test.cc"]),
    tags = ["readers"],
    deps = [
        ":harness",
        "//cli:commands",
        "//formats:npy",
        "//formats:saved_program",
        "//ir",
        "//tests/formats:exported",
        "//tests/support:tensors",
    ],
)
