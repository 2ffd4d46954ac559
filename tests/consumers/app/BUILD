load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_shared_library", "cc_test")

cc_library(
    name = "expect",
    hdrs = ["expect.h"],
)

_PROGRAMS = {
    "runtime": "@isotrace//runtime",
    "tracer_only": "@isotrace//ir",
}

[
    cc_library(
        name = name + "_main",
        srcs = [name + ".cc"],
        deps = [
            dependency,
            ":expect",
            "@com_google_absl//absl/strings",
            "@isotrace//tracer",
        ],
    )
    for name, dependency in _PROGRAMS.items()
]

# Unlike a binary, a test links each library as a shared object, in Bazel's default mode.
[
    kind(
        name = name + suffix,
        deps = [name + "_main"],
    )
    for name in _PROGRAMS
    for kind, suffix in [
        (cc_binary, ""),
        (cc_test, "_test"),
    ]
]

cc_shared_library(
    name = "plugin",
    deps = [":runtime_main"],
)

cc_binary(
    name = "plugin_host",
    dynamic_deps = [":plugin"],
    deps = [":runtime_main"],
)

cc_binary(
    name = "formats",
    srcs = ["formats.cc"],
    deps = [
        ":expect",
        "@com_google_absl//absl/status",
        "@dlpack",
        "@isotrace//formats:dlpack",
        "@isotrace//formats:npy",
        "@isotrace//formats:onnx",
        "@isotrace//formats:pt2",
        "@isotrace//formats:safetensors",
        "@isotrace//formats:saved_program",
        "@isotrace//tracer",
        "@isotrace//tracer:reference_backend",
        "@isotrace//tracer:transforms",
    ],
)

# These two must fail to build.
cc_library(
    name = "internal_header",
    srcs = ["internal_header.cc"],
    deps = ["@isotrace//tracer"],
)

cc_library(
    name = "internal_target",
    deps = ["@isotrace//ir/base"],
)
