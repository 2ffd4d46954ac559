load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:defs.bzl", "isotrace_binary")

# On the wheel itself. The tests in pytorch/ need PyTorch, and have a script of their own.
sh_test(
    name = "wheel_test",
    size = "medium",
    srcs = ["run_pytest.sh"],
    args = [
        "$(location @isotrace_python//:python)",
        "$(location //bindings/python:wheel)",
    ],
    data = glob(["*.py"]) + [
        ":write_archives",
        "//:README.md",
        "//bindings/python:wheel",
        "//docs",
        "//examples:nested_trace",
        "//examples:nested_trace.py",
        "@isotrace_python//:python",
    ],
    tags = ["no_sanitizers"],
)

isotrace_binary(
    name = "write_archives",
    testonly = True,
    srcs = ["write_archives.cc"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = ["//tests/formats:stateful"],
)
