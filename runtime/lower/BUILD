load("//tools:defs.bzl", "isotrace_library")

# Offers each group of calls to the kernel providers.
isotrace_library(
    name = "lower",
    srcs = glob(["*.cc"]),
    hdrs = ["//runtime:provider.h"] + glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "//ir/primitives",
        "//kernels/onednn:bf16",
        "//kernels/reference",
        "//kernels/simd/quant",
        "//runtime/passes",
        "//tracer/capture",
        "//tracer/dispatch",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//runtime:__pkg__",
        "//runtime/execute:__pkg__",
        "//runtime/lower/onednn:__pkg__",
        "//runtime/lower/simd:__pkg__",
        "//runtime/optimize:__pkg__",
        "//tests/docs:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "//kernels/core",
        "//kernels/simd/gemm",
        "//kernels/threading",
        "//runtime:compile_options",
        "//runtime/plan",
        "//runtime/schedule",
        "//runtime/weights",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/types:span",
    ],
)
