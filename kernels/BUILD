# The one public header, which //runtime gives. Its code is in //kernels/threading.
exports_files(
    ["run_context.h"],
    visibility = [
        ":__subpackages__",
        "//runtime:__pkg__",
    ],
)
