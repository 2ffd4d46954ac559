load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "safetensors_test",
    deps = [
        "//formats:safetensors",
        "//ir:error",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)
