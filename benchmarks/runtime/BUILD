load("//tools:defs.bzl", "isotrace_binary")

isotrace_binary(
    name = "scaling",
    srcs = ["scaling.cc"],
    deps = [
        "//runtime",
        "//tracer",
        "@com_github_google_benchmark//:benchmark_main",
    ],
)
