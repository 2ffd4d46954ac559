exports_files([
    "bazel",
    "conda_env.sh",
    "toolchain.txt",
])
