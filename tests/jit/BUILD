load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "jit_test",
    tags = ["threads"],
    deps = [
        "//runtime",
        "//tests/support:random_program",
        "//tests/support:tensors",
        "//tracer",
        "//tracer:reference_backend",
    ],
)
