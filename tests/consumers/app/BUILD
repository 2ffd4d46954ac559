load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "expect",
    hdrs = ["expect.h"],
)

_PROGRAMS = {
    "runtime": "@isotrace//runtime",
    "tracer_only": "@isotrace//ir",
}

# Unlike a binary, a test links each library as a shared object, in Bazel's default mode.
[
    kind(
        name = name + suffix,
        srcs = [name + ".cc"],
        deps = [
            dependency,
            ":expect",
            "@com_google_absl//absl/strings",
            "@isotrace//tracer",
        ],
    )
    for name, dependency in _PROGRAMS.items()
    for kind, suffix in [
        (cc_binary, ""),
        (cc_test, "_test"),
    ]
]

# These two must fail to build.
cc_library(
    name = "internal_header",
    srcs = ["internal_header.cc"],
    deps = ["@isotrace//tracer"],
)

cc_library(
    name = "internal_target",
    deps = ["@isotrace//ir/base"],
)
