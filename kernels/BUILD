load("//tools:defs.bzl", "isotrace_library")

isotrace_library(
    name = "buffer",
    hdrs = ["buffer.h"],
    visibility = ["//:internal"],
    deps = [
        "//ir:dtype",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

alias(
    name = "reference",
    actual = "//kernels/reference",
    visibility = ["//:internal"],
)

isotrace_library(
    name = "kernel",
    srcs = ["layout.cc"],
    hdrs = [
        "epilogue.h",
        "kernel.h",
        "layout.h",
        "matmul.h",
        "window.h",
    ],
    visibility = ["//:internal"],
    deps = [":buffer"],
)

isotrace_library(
    name = "open_mp",
    srcs = ["open_mp.cc"],
    hdrs = ["open_mp.h"],
    linkopts = ["-ldl"],
    deps = ["@com_google_absl//absl/strings"],
)

isotrace_library(
    name = "cpus",
    srcs = ["cpus.cc"],
    hdrs = ["cpus.h"],
    visibility = ["//tests/kernels:__subpackages__"],
    deps = [
        ":open_mp",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    linkopts = ["-pthread"],
    deps = [
        ":cpus",
        "//ir:error",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

isotrace_library(
    name = "parallel",
    srcs = ["parallel.cc"],
    hdrs = ["parallel.h"],
    implementation_deps = [
        ":cpus",
        ":open_mp",
        ":thread_pool",
    ],
    visibility = ["//:internal"],
    deps = ["@com_google_absl//absl/functional:function_ref"],
)

# Each further instruction set would be compiled again for no gain in f32, and the kernels keep
# vectors in arrays, which rules out those whose length is unknown. What remains is AVX-512, AVX2
# and SSE2, or NEON.
UNUSED_TARGETS = [
    "AVX10_2",
    "AVX3_SPR",
    "AVX3_ZEN4",
    "AVX3_DL",
    "SSE4",
    "SSSE3",
    "ALL_SVE",
    "NEON_BF16",
    "RVV",
]

isotrace_library(
    name = "simd",
    srcs = glob(["simd/*.cc"]),
    hdrs = glob(["simd/*.h"]),
    # Unoptimised, these kernels are too slow to use, so every compilation mode optimises them.
    copts = [
        "-O2",
        "-fopenmp-simd",
    ],
    local_defines = ["HWY_DISABLED_TARGETS='({})'".format("|".join(["HWY_" + name for name in UNUSED_TARGETS]))],
    visibility = ["//:internal"],
    deps = [
        ":buffer",
        ":kernel",
        ":parallel",
        "//ir:dtype",
        "//ir:error",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
        "@com_google_highway//:hwy",
        "@com_google_highway//:math",
    ],
)

isotrace_library(
    name = "onednn",
    srcs = glob(["onednn/*.cc"]),
    hdrs = glob(["onednn/*.h"]),
    implementation_deps = [
        ":parallel",
        ":thread_pool",
    ],
    # Only a oneDNN that was built for OpenMP makes it needed.
    linkopts = ["-Wl,--push-state,--as-needed,-l:libgomp.so.1,--pop-state"],
    visibility = ["//:internal"],
    deps = [
        ":kernel",
        "//ir:error",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
        "@onednn",
    ],
)
