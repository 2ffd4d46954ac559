"""The C++ rules with this project's flags and include prefix."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":unity.bzl", "united")

_COPTS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    # GCC gives these falsely: for a move of absl::InlinedVector, and for joined sources, which it
    # takes for headers. Clang has neither.
    "-Wno-maybe-uninitialized",
    "-Wno-subobject-linkage",
    "-Wno-unknown-warning-option",
]

# For code that builds graphs, and leaves the work to what it calls. It compiles in two thirds of the time.
LIGHTLY_OPTIMISED = select({Label("//tools:optimised"): ["-O1"], "//conditions:default": []})

# Optimising assertions would double the build time. The libraries under test stay optimised.
_UNOPTIMISED = ["-O0", "-U_FORTIFY_SOURCE"]

# Each further instruction set would be compiled again for no gain in f32, and the kernels keep
# vectors in arrays, which rules out those whose length is unknown. What remains is AVX-512, AVX2
# and SSE2, or plain NEON.
_UNUSED_TARGETS = [
    "AVX10_2",
    "AVX3_SPR",
    "AVX3_ZEN4",
    "AVX3_DL",
    "SSE4",
    "SSSE3",
    "ALL_SVE",
    "NEON_BF16",
    "NEON",
    "RVV",
]

def if_onednn(present, absent = []):
    """One value or the other, by --//runtime:onednn."""
    return select({Label("//runtime:with_onednn"): present, "//conditions:default": absent})

def isotrace_library(name, srcs = [], copts = [], **kwargs):
    """A library whose headers are included as `isotrace/<path in the repository>`."""
    cc_library(
        name = name,
        srcs = united(name, srcs),
        copts = _COPTS + copts,
        include_prefix = "isotrace",
        strip_include_prefix = "/",
        **kwargs
    )

def isotrace_simd_library(name, further_targets = [], **kwargs):
    """A library with Highway kernels, which are too slow to use unless they are optimised."""
    unused = ["HWY_" + target for target in _UNUSED_TARGETS if target not in further_targets]
    isotrace_library(
        name = name,
        copts = ["-O2", "-fopenmp-simd"],
        local_defines = ["HWY_DISABLED_TARGETS='({})'".format("|".join(unused))],
        **kwargs
    )

def isotrace_test_library(name, **kwargs):
    """A library that only tests use."""
    isotrace_library(name = name, testonly = True, copts = _UNOPTIMISED, **kwargs)

def isotrace_binary(name, srcs = [], copts = [], **kwargs):
    """A program."""
    cc_binary(name = name, srcs = united(name, srcs), copts = _COPTS + copts, **kwargs)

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
        srcs = united(name, srcs or [name + ".cc"]),
        copts = _COPTS + _UNOPTIMISED + copts,
        size = size,
        deps = deps + ["@com_google_googletest//:gtest_main"],
        **kwargs
    )
