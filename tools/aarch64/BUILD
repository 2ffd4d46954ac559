_CONSTRAINTS = [
    "@platforms//cpu:aarch64",
    "@platforms//os:linux",
]

platform(
    name = "linux",
    constraint_values = _CONSTRAINTS,
)

# Bazel has examined the cross compiler in $CC, but takes it for this machine's.
toolchain(
    name = "toolchain",
    tags = ["manual"],
    target_compatible_with = _CONSTRAINTS,
    toolchain = "@local_config_cc//:cc-compiler-k8",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
