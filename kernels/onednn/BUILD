load("//tools:defs.bzl", "if_onednn", "isotrace_library")

# oneDNN's primitives as kernels.
isotrace_library(
    name = "onednn",
    srcs = glob(
        ["*.cc"],
        exclude = ["bf16.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["bf16.h"],
    ),
    implementation_deps = [
        "//ir/base",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
    # Only a oneDNN that was built for OpenMP makes it needed.
    linkopts = ["-Wl,--push-state,--as-needed,-l:libgomp.so.1,--pop-state"],
    target_compatible_with = if_onednn(
        [],
        ["@platforms//:incompatible"],
    ),
    visibility = [
        "//benchmarks/kernels:__pkg__",
        "//runtime/lower/onednn:__pkg__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//kernels/core",
        "//kernels/threading",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ] + if_onednn(["@onednn"]),
)

isotrace_library(
    name = "bf16",
    srcs = ["bf16.cc"],
    hdrs = ["bf16.h"],
    implementation_deps = if_onednn(["@onednn"]),
    local_defines = if_onednn(["ISOTRACE_ONEDNN"]),
    visibility = ["//runtime/lower:__subpackages__"],
)
