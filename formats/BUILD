load("//tools:defs.bzl", "isotrace_library")

# Saves and loads programs. It links no kernel.
isotrace_library(
    name = "saved_program",
    srcs = ["saved_program.cc"],
    hdrs = ["saved_program.h"],
    implementation_deps = [
        ":file",
        ":safetensors_file",
        ":saved_checksums",
        ":saved_fields",
        ":saved_interface",
        ":stored_tensor",
        ":text",
        "//ir",
        "//ir:error",
        "//tracer:mode_stack",
        "@com_google_absl//absl/strings",
    ],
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
    srcs = ["safetensors.cc"],
    hdrs = ["safetensors.h"],
    implementation_deps = [
        ":file",
        ":json",
        ":safetensors_file",
        ":safetensors_header",
        ":text",
        "//ir:error",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//tracer",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

isotrace_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    implementation_deps = [
        ":file",
        ":foreign_file",
        ":stored_tensor",
        ":text",
        "//ir:error",
        "//ir:internals",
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
        ":stored_tensor",
        "//ir:error",
        "//ir:internals",
        "@dlpack",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//tracer:mode_stack",
        "@com_google_absl//absl/status:statusor",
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
    visibility = ["//tests/fuzz:__pkg__"],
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
        "//ir:internals",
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
    name = "saved_checksums",
    srcs = ["saved_checksums.cc"],
    hdrs = ["saved_checksums.h"],
    implementation_deps = [
        ":saved_fields",
        "//ir:error",
        "//tracer:mode_stack",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":file",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "saved_fields",
    srcs = ["saved_fields.cc"],
    hdrs = ["saved_fields.h"],
    implementation_deps = [
        "//ir:internals",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "saved_interface",
    srcs = ["saved_interface.cc"],
    hdrs = ["saved_interface.h"],
    implementation_deps = [
        ":json",
        ":saved_fields",
        ":text",
        "//ir:error",
        "//ir:internals",
        "@com_google_absl//absl/strings",
    ],
    deps = ["//tracer:tree"],
)

isotrace_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    implementation_deps = [
        ":text",
        "//ir:error",
        "//ir:internals",
        "//tracer:mode_stack",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
    deps = ["@com_google_absl//absl/types:span"],
)

isotrace_library(
    name = "zip_file",
    srcs = ["zip_file.cc"],
    hdrs = ["zip_file.h"],
    implementation_deps = [
        ":text",
        "//ir:error",
        "//ir:internals",
        "//tracer:mode_stack",
        "@com_google_absl//absl/cleanup",
        "@libzip",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [":file"],
)

isotrace_library(
    name = "stored_tensor",
    srcs = ["stored_tensor.cc"],
    hdrs = ["stored_tensor.h"],
    implementation_deps = ["//ir:error"],
    deps = [
        ":file",
        "//tracer:mode_stack",
    ],
)

isotrace_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    implementation_deps = ["@com_google_absl//absl/strings"],
)

isotrace_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    implementation_deps = [
        "//ir:internals",
        "//tracer:mode_stack",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        "//ir:error",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "foreign_file",
    srcs = ["foreign_file.cc"],
    hdrs = ["foreign_file.h"],
    implementation_deps = [
        ":saved_fields",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "safetensors_file",
    srcs = ["safetensors_file.cc"],
    hdrs = ["safetensors_file.h"],
    implementation_deps = [
        ":stored_tensor",
        ":text",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        ":file",
        ":safetensors_header",
        "//tracer:mode_stack",
    ],
)

isotrace_library(
    name = "safetensors_header",
    srcs = ["safetensors_header.cc"],
    hdrs = ["safetensors_header.h"],
    implementation_deps = [
        ":foreign_file",
        ":json",
        ":saved_fields",
        ":text",
        "//ir:error",
        "//ir:internals",
        "//ir:type",
        "@com_google_absl//absl/strings",
    ],
    deps = ["//ir:dtype"],
)
