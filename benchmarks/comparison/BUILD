exports_files(
    ["cache.py"],
    visibility = ["//tests/tools:__pkg__"],
)
