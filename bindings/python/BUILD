load("//tools:version.bzl", "VERSION")

# docs/python.md is the guide.
genrule(
    name = "wheel",
    srcs = glob([
        "isotrace/**/*.py",
        "isotrace/*.pyi",
    ]) + [
        "//:README.md",
        "//bindings/python/native:_core.so",
        "//release:bundle.sh",
        "@isotrace_python//:LICENSE.nanobind",
        "@isotrace_python//:nanobind/ext/robin_map/include/tsl/robin_map.h",
        "@isotrace_python//:python",
    ] + glob(["packaging/*"]),
    outs = ["isotrace-%s-cp312-abi3-manylinux_2_34_x86_64.whl" % VERSION],
    cmd = " ".join([
        "$(location packaging/pack.sh) $(CC)",
        "$(location @isotrace_python//:python)",
        "$(location //bindings/python/native:_core.so)",
        "$(location @isotrace_python//:LICENSE.nanobind)",
        "$@",
    ]),
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    visibility = ["//visibility:public"],
)
