load("//tools:defs.bzl", "isotrace_binary", "isotrace_library")

isotrace_library(
    name = "race",
    hdrs = ["race.h"],
    deps = [
        "//kernels/core",
        "//kernels/threading",  # keep
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_highway//:hwy",
    ],
)

[
    isotrace_binary(
        name = name,
        srcs = [name + ".cc"],
        deps = [
            ":race",
            "//kernels/onednn",
            "//kernels/simd/conv",
            "//kernels/simd/gemm",
            "@com_google_absl//absl/strings:str_format",
        ],
    )
    for name in [
        "convolution",
        "matmul",
        "pooling",
    ]
]
