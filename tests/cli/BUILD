load("//tools:defs.bzl", "isotrace_test")

isotrace_test(
    name = "commands_test",
    deps = [
        "//cli:commands",
        "//formats:npy",
        "//formats:safetensors",
        "//tests/formats:exported",
        "//tests/support:tensors",
    ],
)
