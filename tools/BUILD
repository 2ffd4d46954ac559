exports_files([
    "bazel",
    "conda_env.sh",
    "libraries.txt",
    "python.txt",
    "toolchain.txt",
])
