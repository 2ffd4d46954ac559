load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "reference_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//ir:error",
        "//ir:graph",
        "//ir:internals",
        "//kernels:reference",
        "//kernels/reference:random",
        "@com_google_absl//absl/strings",
    ],
)
