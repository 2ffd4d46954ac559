load(":flags.bzl", "choice_flag")

exports_files([
    "bazel",
    "conda_env.sh",
    "libraries.txt",
    "mpich.txt",
    "openmpi.txt",
    "python.txt",
    "toolchain.txt",
])

choice_flag(
    name = "unity",
    build_setting_default = "on",
    values = [
        "on",
        "off",
    ],
)

config_setting(
    name = "optimised",
    values = {"compilation_mode": "opt"},
    visibility = ["//:internal"],
)

config_setting(
    name = "separate_sources",
    flag_values = {":unity": "off"},
    visibility = ["//:internal"],
)
