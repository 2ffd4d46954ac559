"""The C++ rules with this project's flags and include prefix."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_COPTS = ["-std=c++20", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]

# Optimising assertions would double the build time. The libraries under test stay optimised.
_UNOPTIMISED = ["-O0", "-U_FORTIFY_SOURCE"]

# Each further instruction set would be compiled again for no gain in f32, and the kernels keep
# vectors in arrays, which rules out those whose length is unknown. What remains is AVX-512, AVX2
# and SSE2, or NEON.
_UNUSED_TARGETS = [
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

def isotrace_library(name, copts = [], **kwargs):
    """A library whose headers are included as `isotrace/<path in the repository>`."""
    cc_library(
        name = name,
        copts = _COPTS + copts,
        include_prefix = "isotrace",
        strip_include_prefix = "/",
        **kwargs
    )

def isotrace_simd_library(name, **kwargs):
    """A library with Highway kernels, which are too slow to use unless they are optimised."""
    isotrace_library(
        name = name,
        copts = ["-O2", "-fopenmp-simd"],
        local_defines = ["HWY_DISABLED_TARGETS='({})'".format("|".join(["HWY_" + target for target in _UNUSED_TARGETS]))],
        **kwargs
    )

def isotrace_test_library(name, **kwargs):
    """A library that only tests use."""
    isotrace_library(name = name, testonly = True, copts = _UNOPTIMISED, **kwargs)

def isotrace_binary(name, copts = [], **kwargs):
    """A program."""
    cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def isotrace_test(name, srcs = None, deps = [], copts = [], size = "small", **kwargs):
    """A GoogleTest program, by default from `<name>.cc`.

    Args:
      name: the target's name.
      srcs: the sources.
      deps: dependencies besides GoogleTest.
      copts: further compiler flags.
      size: Bazel's test size.
      **kwargs: passed to cc_test.
    """
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = _COPTS + _UNOPTIMISED + copts,
        size = size,
        deps = deps + ["@com_google_googletest//:gtest_main"],
        **kwargs
    )
