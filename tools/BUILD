exports_files([
    "bazel",
    "conda_env.sh",
    "python.txt",
    "toolchain.txt",
])
