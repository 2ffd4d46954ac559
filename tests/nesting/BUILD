load("//tools:defs.bzl", "isotrace_library", "isotrace_test")

# Optimised: the linker prefers a test's copies of inline functions to the library's own, and
# unoptimised ones would halve the speed of tracing.
isotrace_library(
    name = "check",
    testonly = True,
    srcs = [
        "array.cc",
        "builder.cc",
        "check.cc",
        "generator.cc",
        "nesting.cc",
        "oracle.cc",
        "subject.cc",
    ],
    hdrs = [
        "array.h",
        "builder.h",
        "check.h",
        "evaluate.h",
        "generator.h",
        "jet.h",
        "nesting.h",
        "oracle.h",
        "subject.h",
    ],
    copts = ["-O1"],
    deps = [
        "//ir",
        "//runtime",
        "//tracer",
        "//tracer:transforms",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test(
    name = "nesting_test",
    size = "medium",
    deps = [":check"],
)

isotrace_test(
    name = "equal_sizes_test",
    deps = [
        "//ir",
        "//runtime",
        "//tests/support:tensors",
        "//tracer",
        "//tracer:transforms",
    ],
)
