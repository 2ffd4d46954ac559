load("//release:linking.bzl", "PORTABLE_LINKOPTS")
load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_binary", "isotrace_library")
load("//tools:version.bzl", "VERSION")

# The module isotrace._core.
isotrace_binary(
    name = "_core.so",
    additional_linker_inputs = ["exports.map"],
    linkopts = PORTABLE_LINKOPTS + ["-Wl,--version-script=$(location exports.map)"],
    linkshared = True,
    visibility = ["//bindings/python:__pkg__"],
    deps = [":native"],
)

isotrace_library(
    name = "native",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED + [
        "-fvisibility=hidden",
        "-Wno-attributes",
    ],
    linkstatic = True,
    local_defines = ['ISOTRACE_VERSION=\\"%s\\"' % VERSION],
    deps = [
        "//cli:commands",
        "//formats:dlpack",
        "//formats:saved_program",
        "//formats/aten",
        "//formats/model",
        "//runtime",
        "//tracer",
        "//tracer:transforms",
        "//tracer/capture:stages",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/hash",
        "@dlpack",
        "@isotrace_python//:nanobind",
    ],
    alwayslink = True,
)
