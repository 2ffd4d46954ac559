load("//tools:defs.bzl", "if_onednn", "isotrace_test_library")

package(
    default_visibility = ["//:internal"],
)

isotrace_test_library(
    name = "onednn",
    hdrs = ["onednn.h"],
    defines = if_onednn(
        ["ISOTRACE_HAS_ONEDNN=true"],
        ["ISOTRACE_HAS_ONEDNN=false"],
    ),
    deps = ["@com_google_googletest//:gtest"],
)

isotrace_test_library(
    name = "status",
    hdrs = ["status.h"],
    deps = [
        "//ir",
        "@com_google_googletest//:gtest",
    ],
)

isotrace_test_library(
    name = "tensors",
    srcs = ["tensors.cc"],
    hdrs = ["tensors.h"],
    deps = [
        ":status",
        ":values",
        "//tracer",
        "@com_google_googletest//:gtest",
    ],
)

isotrace_test_library(
    name = "random_program",
    srcs = ["random_program.cc"],
    hdrs = ["random_program.h"],
    deps = ["//tracer"],
)

isotrace_test_library(
    name = "wild_calls",
    srcs = ["wild_calls.cc"],
    hdrs = ["wild_calls.h"],
    deps = [
        "//ir/base",
        "//tracer",
    ],
)

isotrace_test_library(
    name = "logging_ops",
    hdrs = ["logging_ops.h"],
    deps = ["//tracer:mode_stack"],
)

isotrace_test_library(
    name = "values",
    hdrs = ["values.h"],
    deps = ["//ir"],
)
