load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "exported",
    srcs = ["exported.cc"],
    hdrs = ["exported.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//ir:error",
        "//tracer",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
        "@libzip",
    ],
)

isotrace_test(
    name = "pt2_test",
    srcs = [
        "pt2_file_test.cc",
        "pt2_layers_test.cc",
        "pt2_test.cc",
    ],
    deps = [
        ":exported",
        "//formats:pt2",
        "//formats/aten:binding",
        "//tests/support:tensors",
        "//tracer:reference_backend",
        "//tracer:transforms",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "tensor_files_test",
    srcs = [
        "npy_test.cc",
        "safetensors_test.cc",
        "shards_test.cc",
    ],
    deps = [
        ":exported",
        "//formats:npy",
        "//formats:safetensors",
        "//ir:error",
        "//tests/support:status",
        "//tests/support:tensors",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)
