load("//tools:defs.bzl", "isotrace_library")

# Plain C++ for every primitive in every dtype.
isotrace_library(
    name = "reference",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//ir/primitives",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@eigen",
    ],
    # A namespace of our own keeps these templates apart from those of a user's other Eigen.
    local_defines = [
        "Eigen=isotrace_eigen",
        "EIGEN_DONT_PARALLELIZE",
    ],
    visibility = [
        "//kernels/simd/loop:__pkg__",
        "//runtime/lower:__pkg__",
        "//runtime/lower/simd:__pkg__",
        "//tests/kernels/reference:__pkg__",
        "//tracer:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//ir/graph",
        "//kernels/core",
        "@com_google_absl//absl/types:span",
    ],
)
