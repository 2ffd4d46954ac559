load("//tools:defs.bzl", "isotrace_library")

isotrace_library(
    name = "safetensors",
    srcs = ["safetensors.cc"],
    hdrs = ["safetensors.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":file",
        ":json",
        ":safetensors_header",
        ":stored_tensor",
        ":text",
        "//ir:error",
        "//tracer",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":file",
        ":foreign_file",
        ":stored_tensor",
        ":text",
        "//ir:error",
        "//tracer:mode_stack",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# Loads torch.export archives. It links no kernel.
isotrace_library(
    name = "pt2",
    srcs = ["pt2.cc"],
    hdrs = ["pt2.h"],
    implementation_deps = [
        ":file",
        ":pt2_internals",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":model_state",
        "//tracer",
        "@com_google_absl//absl/status:statusor",
    ],
)

isotrace_library(
    name = "model_state",
    hdrs = ["model_state.h"],
    deps = ["//tracer:mode_stack"],
)

isotrace_library(
    name = "pt2_internals",
    srcs = glob(["pt2/*.cc"]),
    hdrs = glob(["pt2/*.h"]),
    # Its time goes into the JSON parser and the tracer, and this compiles in half the time.
    copts = ["-O1"],
    deps = [
        ":foreign_file",
        ":json",
        ":stored_tensor",
        ":text",
        ":zip_file",
        "//formats/aten",
        "//formats/aten:binding",
        "//ir",
        "//ir:error",
        "//tracer",
        "//tracer:internals",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        ":text",
        "//ir:error",
        "@com_google_absl//absl/types:span",
        "@nlohmann_json//:json",
    ],
)

isotrace_library(
    name = "zip_file",
    srcs = ["zip_file.cc"],
    hdrs = ["zip_file.h"],
    deps = [
        ":file",
        ":text",
        "//ir:error",
        "@libzip",
    ],
)

isotrace_library(
    name = "stored_tensor",
    srcs = ["stored_tensor.cc"],
    hdrs = ["stored_tensor.h"],
    deps = [
        ":file",
        "//ir:error",
        "//tracer:mode_stack",
    ],
)

isotrace_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    deps = ["@com_google_absl//absl/strings"],
)

isotrace_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = [
        "//ir:error",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "foreign_file",
    srcs = ["foreign_file.cc"],
    hdrs = ["foreign_file.h"],
    deps = ["@com_google_absl//absl/strings"],
)

isotrace_library(
    name = "safetensors_header",
    srcs = ["safetensors_header.cc"],
    hdrs = ["safetensors_header.h"],
    deps = [
        ":foreign_file",
        ":text",
        "//ir:dtype",
        "//ir:error",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
