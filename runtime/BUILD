load("//tools:defs.bzl", "isotrace_library")
load("//tools:flags.bzl", "choice_flag")

# The headers here are public. The code behind each is in a room: a folder below this one.
exports_files(
    glob(["*.h"]),
    visibility = [":__subpackages__"],
)

# Compile, Executable, Runner, Jit and kernel providers. Linking it also makes eager ops use the fast kernels.
isotrace_library(
    name = "runtime",
    srcs = [
        "compile.cc",
        "jit.cc",
        "runner.cc",
    ],
    hdrs = [
        "compile.h",
        "jit.h",
        "profile.h",
        "provider.h",
        "runner.h",
        "//kernels:run_context.h",
    ],
    implementation_deps = [
        "//ir/graph",
        "//runtime/eager",
        "//runtime/execute",
        "//runtime/lower",
        "//runtime/optimize",
        "//runtime/passes",
        "//runtime/weights",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":compile_options",
        "//ir",
        "//tracer",
        "//tracer:mode_stack",
        "//tracer:reference_backend",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/types:span",
    ],
)

# Whether oneDNN is linked. `auto` is `on` for x86-64 alone.
choice_flag(
    name = "onednn",
    build_setting_default = "auto",
    values = [
        "auto",
        "on",
        "off",
    ],
    visibility = ["//visibility:public"],
)

config_setting(
    name = "onednn_on",
    flag_values = {":onednn": "on"},
)

config_setting(
    name = "onednn_by_default",
    constraint_values = ["@platforms//cpu:x86_64"],
    flag_values = {":onednn": "auto"},
)

alias(
    name = "with_onednn",
    actual = select({
        ":onednn_on": ":onednn_on",
        "//conditions:default": ":onednn_by_default",
    }),
    visibility = ["//:internal"],
)

isotrace_library(
    name = "compile_options",
    hdrs = ["compile_options.h"],
    visibility = [":__subpackages__"],
)
