load("//tools:defs.bzl", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "exported",
    srcs = ["exported.cc"],
    hdrs = ["exported.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//ir",
        "//tracer",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
        "@libzip",
    ],
)

isotrace_test_library(
    name = "stateful",
    hdrs = ["stateful.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [":exported"],
)

isotrace_test_library(
    name = "onnx_model",
    srcs = ["onnx_model.cc"],
    hdrs = ["onnx_model.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tracer:mode_stack",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "onnx_test",
    tags = ["readers"],
    deps = [
        ":exported",
        ":onnx_model",
        "//formats:onnx",
        "//formats:saved_program",
        "//tests/runtime:compare",
        "//tests/support:tensors",
        "//tracer:transforms",
    ],
)

isotrace_test(
    name = "pt2_test",
    srcs = [
        "pt2_file_test.cc",
        "pt2_layers_test.cc",
        "pt2_numbers_test.cc",
        "pt2_plain_test.cc",
        "pt2_quantized_test.cc",
        "pt2_test.cc",
    ],
    tags = ["readers"],
    deps = [
        ":exported",
        "//formats:pt2",
        "//formats/aten",
        "//tests/support:tensors",
        "//tracer:reference_backend",
        "//tracer:transforms",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "weights_test",
    data = glob(["version2/*"]),
    tags = ["readers"],
    deps = [
        ":exported",
        "//formats:pt2",
        "//formats:saved_program",
        "//runtime",
        "//tests/kernels/fast:harness",
        "//tests/support:tensors",
        "//tracer:transforms",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "tensor_files_test",
    srcs = [
        "dlpack_test.cc",
        "npy_test.cc",
        "safetensors_test.cc",
        "shards_test.cc",
        "zip_file_test.cc",
    ],
    tags = ["readers"],
    deps = [
        ":exported",
        "//formats:dlpack",
        "//formats:npy",
        "//formats:safetensors",
        "//formats/io",
        "//ir",
        "//tests/support:status",
        "//tests/support:tensors",
        "//tracer",
        "@com_google_absl//absl/strings",
        "@dlpack",
    ],
)

isotrace_test_library(
    name = "saved_programs",
    hdrs = ["saved_programs.h"],
    deps = [
        ":exported",
        "//formats:saved_program",
        "//tests/support:tensors",
    ],
)

isotrace_test(
    name = "saved_program_test",
    srcs = [
        "interrupted_save_test.cc",
        "saved_damage_test.cc",
        "saved_program_test.cc",
        "saved_version1_test.cc",
    ],
    data = glob(["version1/*"]),
    linkopts = ["-Wl,--wrap=access,--wrap=fsync,--wrap=linkat,--wrap=rename,--wrap=write"],
    tags = ["readers"],
    deps = [
        ":exported",
        ":saved_programs",
        "//formats:npy",
        "//formats:pt2",
        "//formats:safetensors",
        "//formats:saved_program",
        "//formats/saved",
        "//tests/support:random_program",
        "//tests/support:tensors",
        "//tracer",
        "//tracer:reference_backend",
        "@com_google_absl//absl/strings",
    ],
)
