"""The version of isotrace. MODULE.bazel cannot load it, and so leaves the version to registries."""

VERSION = "0.1.0"
