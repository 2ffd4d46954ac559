load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "reference_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//ir",
        "//ir/graph",
        "//kernels/reference",
        "@com_google_absl//absl/strings",
    ],
)
