load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_library(
    name = "expect",
    hdrs = ["expect.h"],
)

cc_binary(
    name = "tracer_only",
    srcs = ["tracer_only.cc"],
    deps = [
        ":expect",
        "@com_google_absl//absl/strings",
        "@isotrace//ir",
        "@isotrace//tracer",
    ],
)

cc_binary(
    name = "runtime",
    srcs = ["runtime.cc"],
    deps = [
        ":expect",
        "@com_google_absl//absl/strings",
        "@isotrace//runtime",
        "@isotrace//tracer",
    ],
)

# These two must fail to build.
cc_library(
    name = "internal_header",
    srcs = ["internal_header.cc"],
    deps = ["@isotrace//tracer"],
)

cc_library(
    name = "internal_target",
    deps = ["@isotrace//ir:internals"],
)
