load("//tools:defs.bzl", "isotrace_library")

# The headers here are public. The code behind each is in a room: a folder below this one.
exports_files(
    glob(["*.h"]),
    visibility = [":__subpackages__"],
)

# Saves and loads programs. It links no kernel.
isotrace_library(
    name = "saved_program",
    hdrs = ["saved_program.h"],
    implementation_deps = ["//formats/saved"],
    visibility = ["//visibility:public"],
    deps = [
        ":model_state",
        "//tracer",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

isotrace_library(
    name = "safetensors",
    hdrs = ["safetensors.h"],
    implementation_deps = ["//formats/safetensors"],
    visibility = ["//visibility:public"],
    deps = [
        "//tracer",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

# Loads torch.export archives. It links no kernel.
isotrace_library(
    name = "pt2",
    hdrs = ["pt2.h"],
    implementation_deps = ["//formats/pt2"],
    visibility = ["//visibility:public"],
    deps = [
        ":model_state",
        "//tracer",
        "@com_google_absl//absl/status:statusor",
    ],
)

# Loads ONNX models. It links no kernel.
isotrace_library(
    name = "onnx",
    hdrs = ["onnx.h"],
    implementation_deps = ["//formats/onnx"],
    visibility = ["//visibility:public"],
    deps = [
        "//tracer",
        "@com_google_absl//absl/status:statusor",
    ],
)

isotrace_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    implementation_deps = [
        "//formats/io",
        "//ir/base",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//tracer:mode_stack",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

isotrace_library(
    name = "dlpack",
    srcs = ["dlpack.cc"],
    hdrs = ["dlpack.h"],
    implementation_deps = [
        "//formats/io",
        "//ir/base",
        "@dlpack",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//tracer:mode_stack",
        "@com_google_absl//absl/status:statusor",
    ],
)

isotrace_library(
    name = "model_state",
    hdrs = ["model_state.h"],
    visibility = [":__subpackages__"],
    deps = ["//tracer:mode_stack"],
)
