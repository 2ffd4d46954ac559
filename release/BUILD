load(":archive.bzl", "release_archive")

# The command, and the public targets as one shared library. docs/adopting.md lists its content.
release_archive(
    name = "archive",
    command = "//cli:isotrace",
    libraries = [
        "//formats:dlpack",
        "//formats:npy",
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
        "isotrace.pc": "lib/pkgconfig",
    },
)
