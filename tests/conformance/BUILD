load("//tools:defs.bzl", "isotrace_binary")

# tests/conformance/run builds and drives this.
isotrace_binary(
    name = "runner",
    testonly = True,
    srcs = ["runner.cc"],
    deps = [
        "//formats:pt2",
        "//formats:safetensors",
        "//formats/aten",
        "//runtime",
        "//tracer",
        "//tracer:reference_backend",
        "//tracer:transforms",
        "@com_google_absl//absl/strings",
    ],
)
