load("//tools:defs.bzl", "isotrace_library")

# Packed constants, which all plans and executables share.
isotrace_library(
    name = "weights",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "//kernels/simd/gemm",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//runtime:__pkg__",
        "//runtime/execute:__pkg__",
        "//runtime/lower:__pkg__",
    ],
    deps = [
        "//kernels/core",
        "//kernels/simd/quant",
        "//kernels/threading",
        "//runtime/memory",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
    ],
)
