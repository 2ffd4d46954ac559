load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "c_test",
    tags = ["threads"],
    deps = [
        "//bindings/c",
        "//tests/formats:stateful",
        "@dlpack",
    ],
)
