load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "dtype_test",
    deps = ["//ir"],
)

isotrace_test(
    name = "sym_int_test",
    deps = [
        "//ir",
        "//tests/support:status",
    ],
)

isotrace_test(
    name = "graph_test",
    srcs = [
        "editing_test.cc",
        "text_test.cc",
    ],
    tags = ["readers"],
    deps = [
        "//ir",
        "//tests/support:status",
        "@com_google_absl//absl/strings",
    ],
)
