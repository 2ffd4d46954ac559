"""The C++ rules with this project's flags and include prefix."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_COPTS = ["-std=c++20", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]

# Optimising assertions would double the build time. The libraries under test stay optimised.
_UNOPTIMISED = ["-O0", "-U_FORTIFY_SOURCE"]

def isotrace_library(name, copts = [], **kwargs):
    """A library whose headers are included as `isotrace/<package>/<file>`."""
    cc_library(
        name = name,
        copts = _COPTS + copts,
        include_prefix = "isotrace/" + native.package_name(),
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
