exports_files(
    [
        ".clang-tidy",
        "README.md",
    ],
    visibility = [":internal"],
)

# Everything in this repository. Targets with this visibility are not part of the public surface.
package_group(
    name = "internal",
    packages = ["//..."],
)
