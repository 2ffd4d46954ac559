load("//tools:defs.bzl", "if_onednn", "isotrace_library", "isotrace_test")

isotrace_library(
    name = "harness",
    testonly = True,
    hdrs = [
        "finishing.h",
        "harness.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//kernels/core",
        "//kernels/threading",  # keep
        "//tests/support:values",
        "@com_google_googletest//:gtest",
        "@com_google_highway//:hwy",
    ],
)

isotrace_library(
    name = "workers",
    testonly = True,
    srcs = ["workers.cc"],
    hdrs = ["workers.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//kernels/threading",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

isotrace_test(
    name = "convolution_test",
    deps = [
        ":harness",
        "//kernels/simd/conv",
        "//kernels/simd/gemm",
        "//tests/support:onednn",
    ] + if_onednn(["//kernels/onednn"]),
)

isotrace_test(
    name = "loop_test",
    deps = [
        ":harness",
        "//kernels/simd/loop",
    ],
)

isotrace_test(
    name = "layout_test",
    deps = [
        "//kernels/core",
    ],
)

isotrace_test(
    name = "matmul_test",
    deps = [
        ":harness",
        "//kernels/simd/gemm",
        "//tests/support:onednn",
    ] + if_onednn(["//kernels/onednn"]),
)

isotrace_test(
    name = "parallel_test",
    tags = ["threads"],
    deps = [
        ":workers",
        "//ir",
        "//kernels/threading",
    ],
)

isotrace_test(
    name = "narrow_gemm_test",
    deps = [
        ":harness",
        "//kernels/simd/quant",
    ],
)

isotrace_test(
    name = "weight_formats_test",
    deps = [
        ":harness",
        "//kernels/simd/gemm",
        "//kernels/simd/quant",
    ],
)
