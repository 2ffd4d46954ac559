load("//release:linking.bzl", "PORTABLE_LINKOPTS")
load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_binary", "isotrace_library")
load("//tools:version.bzl", "VERSION")

exports_files(
    ["isotrace.h"],
    visibility = ["//:internal"],
)

isotrace_library(
    name = "c",
    hdrs = ["isotrace.h"],
    implementation_deps = [":implementation"],
    visibility = ["//visibility:public"],
)

# It exports the functions of the header, and nothing else.
isotrace_binary(
    name = "libisotrace_c.so.1",
    additional_linker_inputs = ["exports.map"],
    linkopts = PORTABLE_LINKOPTS + [
        "-Wl,--version-script=$(location exports.map)",
        "-Wl,-soname,libisotrace_c.so.1",
        # Its threads outlive any handle to it.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [":implementation"],
)

isotrace_library(
    name = "implementation",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    local_defines = ['ISOTRACE_VERSION=\\"%s\\"' % VERSION],
    deps = [
        "//distributed",
        "//formats:dlpack",
        "//formats:saved_program",
        "//formats/model",
        "//runtime",
        "@dlpack",
    ],
    alwayslink = True,
)
