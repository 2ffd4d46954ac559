load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "dtype_test",
    deps = ["//ir:dtype"],
)
