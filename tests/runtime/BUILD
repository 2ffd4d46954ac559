load("//tools:defs.bzl", "isotrace_library", "isotrace_test")

isotrace_test(
    name = "memory_plan_test",
    deps = [
        "//runtime/memory",
    ],
)

isotrace_test(
    name = "schedule_test",
    deps = [
        "//ir",
        "//runtime/schedule",
    ],
)

isotrace_test(
    name = "simplify_test",
    deps = [
        "//ir",
        "//runtime/passes",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "compare",
    testonly = True,
    srcs = ["compare.cc"],
    hdrs = ["compare.h"],
    copts = ["-O1"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//runtime",
        "//tests/support:onednn",
        "//tests/support:values",
        "//tracer",
        "//tracer:reference_backend",
        "@com_google_googletest//:gtest",
    ],
)

isotrace_test(
    name = "compile_test",
    tags = ["threads"],
    deps = [
        ":compare",
        "//runtime",
        "//tracer",
        "//tracer:mode_stack",
    ],
)

isotrace_test(
    name = "donation_test",
    deps = [
        ":compare",
        "//tracer",
    ],
)

isotrace_test(
    name = "numbers_test",
    size = "medium",
    deps = [
        ":compare",
        "//ir",
        "//tests/kernels/fast:harness",
        "//tracer",
    ],
)

isotrace_test(
    name = "random_graph_test",
    deps = [
        ":compare",
        "//ir",
        "//tests/kernels/fast:harness",
        "//tracer",
    ],
)

isotrace_test(
    name = "training_test",
    deps = [
        ":compare",
        "//tracer",
        "//tracer:transforms",
    ],
)

isotrace_test(
    name = "recognition_test",
    deps = [
        ":compare",
        "//tests/kernels/fast:harness",
        "//tracer",
    ],
)

isotrace_test(
    name = "warm_run_test",
    # It replaces malloc.
    tags = ["no_sanitizers"],
    deps = [
        ":compare",
        "//tracer",
    ],
)

isotrace_test(
    name = "weights_test",
    deps = [
        ":compare",
        "//tests/kernels/fast:harness",
        "//tracer",
    ],
)

isotrace_test(
    name = "precision_test",
    deps = [
        ":compare",
        "//tests/kernels/fast:harness",
        "//tests/support:status",
        "//tracer",
        "//tracer:transforms",
    ],
)

isotrace_test(
    name = "halves_test",
    deps = [
        ":compare",
        "//tracer",
    ],
)

isotrace_test(
    name = "winograd_test",
    deps = [
        ":compare",
        "//tests/kernels/fast:harness",
        "//tracer",
    ],
)

isotrace_test(
    name = "ill_typed_test",
    tags = ["readers"],
    deps = [
        ":compare",
        "//tests/support:status",
        "//tracer",
    ],
)

isotrace_test(
    name = "threads_test",
    tags = ["threads"],
    deps = [
        ":compare",
        "//tests/kernels/fast:workers",
        "//tracer",
    ],
)

isotrace_test(
    name = "open_mp_test",
    copts = ["-fopenmp"],
    linkopts = ["-fopenmp"],
    # Clang would need an OpenMP library of its own.
    tags = ["no_sanitizers"],
    deps = [
        ":compare",
        "//kernels/threading",
        "//tracer",
    ],
)

isotrace_test(
    name = "dtypes_test",
    size = "medium",
    deps = [
        ":compare",
        "//ir",
        "//tests/kernels/fast:harness",
        "//tracer",
        "//tracer:reference_backend",
    ],
)

isotrace_test(
    name = "providers_test",
    tags = ["threads"],
    deps = [
        ":compare",
        "//ir",
        "//runtime",
        "//tests/support:logging_ops",
        "//tracer",
    ],
)

isotrace_test(
    name = "typed_graph_test",
    size = "medium",
    deps = [
        ":compare",
        "//ir",
        "//tests/kernels/fast:harness",
        "//tracer",
    ],
)

isotrace_test(
    name = "cliffs_test",
    size = "medium",
    deps = [
        ":compare",
        "//tests/support:wild_calls",
        "//tests/transforms:cases",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "loops_test",
    deps = [
        ":compare",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "state_test",
    srcs = [
        "fine_tuning_test.cc",
        "runner_test.cc",
        "sharing_test.cc",
    ],
    tags = ["threads"],
    deps = [
        ":compare",
        "//tests/kernels/fast:harness",
        "//tests/support:tensors",
        "//tracer",
        "//tracer:optimizers",
        "//tracer:transforms",
    ],
)

isotrace_test(
    name = "math_kernels_test",
    size = "medium",
    tags = ["threads"],
    deps = [
        ":compare",
        "//tests/kernels/fast:harness",
        "//tracer",
    ],
)

isotrace_test(
    name = "special_kernels_test",
    tags = ["threads"],
    deps = [
        ":compare",
        "//tests/kernels/fast:harness",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)
