load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "memory_use",
    hdrs = ["memory_use.h"],
)

isotrace_test(
    name = "allocation_test",
    # It replaces operator new.
    tags = ["no_sanitizers"],
    deps = [
        "//formats:safetensors",
        "//tests/runtime:compare",
        "//tracer",
    ],
)

isotrace_test(
    name = "caller_memory_test",
    deps = [
        "//tests/runtime:compare",
        "//tests/support:random_program",
        "//tests/support:status",
        "//tracer",
    ],
)

isotrace_test(
    name = "limits_test",
    size = "medium",
    tags = ["threads"],
    deps = [
        ":memory_use",
        "//ir",
        "//tests/runtime:compare",
        "//tests/support:status",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "soak_test",
    size = "large",
    tags = ["threads"],
    deps = [
        ":memory_use",
        "//tests/runtime:compare",
        "//tracer",
    ],
)
