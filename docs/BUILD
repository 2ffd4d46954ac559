filegroup(
    name = "docs",
    srcs = glob([
        "*.md",
        "images/*",
    ]),
    visibility = ["//:internal"],
)
