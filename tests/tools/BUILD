load("@rules_shell//shell:sh_test.bzl", "sh_test")

exports_files(
    ["cases.sh"],
    visibility = ["//tests:__subpackages__"],
)

sh_test(
    name = "bazel_test",
    size = "small",
    srcs = ["bazel_test.sh"],
    data = [
        "cases.sh",
        "mock_installer.sh",
        "//tools:bazel",
        "//tools:conda_env.sh",
        "//tools:toolchain.txt",
    ],
)

sh_test(
    name = "benchmark_cache_test",
    size = "small",
    srcs = ["benchmark_cache_test.sh"],
    data = [
        "cases.sh",
        "//benchmarks/comparison:cache.py",
    ],
)

sh_test(
    name = "count_tests_test",
    size = "small",
    srcs = ["count_tests_test.sh"],
    data = [
        "cases.sh",
        "//.ci:count_tests",
    ],
)
