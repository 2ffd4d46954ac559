load("//tools:defs.bzl", "isotrace_library")

# Offers each group of calls to the kernel providers.
isotrace_library(
    name = "lower",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "//ir/primitives",
        "//kernels/onednn",
        "//kernels/reference",
        "//kernels/simd/attention",
        "//kernels/simd/conv",
        "//kernels/simd/gemm",
        "//kernels/simd/index",
        "//kernels/simd/loop",
        "//runtime/passes",
    ],
    visibility = [
        "//runtime:__pkg__",
        "//runtime/execute:__pkg__",
    ],
    deps = [
        "//ir/graph",
        "//runtime/plan",
        "//runtime/schedule",
        "//runtime/weights",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
    ],
)
