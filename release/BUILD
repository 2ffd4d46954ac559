load(":archive.bzl", "release_archive")

exports_files(
    ["bundle.sh"],
    visibility = ["//bindings/python:__pkg__"],
)

# The command, and the public targets as one shared library. docs/adopting.md lists its content.
release_archive(
    name = "archive",
    command = "//cli:isotrace",
    libraries = [
        "//distributed",
        "//formats:dlpack",
        "//formats:npy",
        "//formats:onnx",
        "//formats:pt2",
        "//formats:safetensors",
        "//formats:saved_program",
        "//ir",
        "//runtime",
        "//tracer",
        "//tracer:optimizers",
        "//tracer:reference_backend",
        "//tracer:transforms",
        "@dlpack",
    ],
    tags = ["manual"],
    templates = {
        "isotrace-config.cmake": "lib/cmake/isotrace",
        "isotrace-config-version.cmake": "lib/cmake/isotrace",
        "isotrace-c.pc": "lib/pkgconfig",
        "isotrace.pc": "lib/pkgconfig",
    },
)
