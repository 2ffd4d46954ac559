load("//tools:defs.bzl", "isotrace_library")

isotrace_library(
    name = "safetensors",
    srcs = ["safetensors.cc"],
    hdrs = ["safetensors.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":file",
        ":safetensors_header",
        "//ir:error",
        "//tracer",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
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
        "//ir:dtype",
        "//ir:error",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
