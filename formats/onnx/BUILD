load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Reads ONNX models.
isotrace_library(
    name = "onnx",
    srcs = [
        "onnx.cc",
        "program_reader.cc",
    ],
    hdrs = [
        "program_reader.h",
        "//formats:onnx.h",
    ],
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        ":reader",
        "//formats/onnx/ops",
        "//ir/passes",
    ],
    visibility = [
        "//formats:__pkg__",
        "//formats/model:__pkg__",
    ],
    deps = [
        "//formats/io",
        "//tracer/capture",
    ],
)

# Runs a graph's nodes by the table of operators, which ops/ fills.
isotrace_library(
    name = "reader",
    srcs = [
        "call.cc",
        "graph_reader.cc",
        "known.cc",
        "proto.cc",
        "tensors.cc",
    ],
    hdrs = [
        "call.h",
        "graph_reader.h",
        "known.h",
        "proto.h",
        "tensors.h",
    ],
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = ["@upb//:wire_reader"],
    visibility = [
        "//formats/onnx/ops:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//formats/import",
        "//formats/io",
        "//ir/graph",
        "//tracer/capture",
        "//tracer/ops",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
)
