load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_binary", "isotrace_library")
load("//tools:version.bzl", "VERSION")

isotrace_binary(
    name = "isotrace",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":commands"],
)

# Apart from the plumbing of files, it uses only public targets.
isotrace_library(
    name = "commands",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    local_defines = ['ISOTRACE_VERSION=\\"%s\\"' % VERSION],
    visibility = [
        "//bindings/python/native:__pkg__",
        "//tests/cli:__pkg__",
    ],
    deps = [
        "//distributed",
        "//formats:npy",
        "//formats:safetensors",
        "//formats:saved_program",
        "//formats/io",
        "//formats/model",
        "//ir",
        "//runtime",
        "//tracer",
        "@cli11",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_absl//absl/time",
        "@utfcpp",
    ],
)
