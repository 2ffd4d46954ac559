load("//tools:defs.bzl", "isotrace_library")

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

isotrace_library(
    name = "compile_options",
    hdrs = ["compile_options.h"],
    visibility = [":__subpackages__"],
)
