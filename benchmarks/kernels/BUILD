load("//tools:defs.bzl", "isotrace_binary")

isotrace_binary(
    name = "matmul",
    srcs = ["matmul.cc"],
    deps = [
        "//kernels:kernel",
        "//kernels:onednn",
        "//kernels:parallel",
        "//kernels:simd",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_highway//:hwy",
    ],
)
