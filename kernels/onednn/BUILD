load("//tools:defs.bzl", "isotrace_library")

# oneDNN's primitives as kernels.
isotrace_library(
    name = "onednn",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/base",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
    # Only a oneDNN that was built for OpenMP makes it needed.
    linkopts = ["-Wl,--push-state,--as-needed,-l:libgomp.so.1,--pop-state"],
    visibility = [
        "//benchmarks/kernels:__pkg__",
        "//runtime/lower:__subpackages__",
        "//runtime/weights:__pkg__",
        "//tests/kernels/fast:__pkg__",
    ],
    deps = [
        "//kernels/core",
        "//kernels/threading",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
        "@onednn",
    ],
)
