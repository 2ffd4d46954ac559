load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "exchange_test",
    size = "medium",
    tags = ["no_sanitizers"],
    deps = [
        "//formats:saved_program",
        "//tests/runtime:compare",
        "//tests/transforms:cases",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)
