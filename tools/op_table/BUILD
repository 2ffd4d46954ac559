load("//tools:defs.bzl", "isotrace_binary")

isotrace_binary(
    name = "op_table",
    srcs = ["op_table.cc"],
    visibility = ["//tests/docs:__pkg__"],
    deps = [
        "//ir",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)
