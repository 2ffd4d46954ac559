load("//tools:defs.bzl", "isotrace_library")

package(default_visibility = [
    "//formats:__subpackages__",
    "//tests:__subpackages__",
])

_INTERFACE = [
    "binding.*",
    "call.*",
]

# Every family of bindings. A new file here needs no other change.
isotrace_library(
    name = "aten",
    srcs = glob(
        ["*.cc"],
        exclude = _INTERFACE,
    ),
    hdrs = glob(
        ["*.h"],
        allow_empty = True,
        exclude = _INTERFACE,
    ),
    # Bindings run once a node, so their size and their compile time matter more than their speed.
    copts = ["-O1"],
    deps = [
        ":binding",
        "//ir:error",
        "//ir:internals",
        "//tracer",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
    # Families register themselves.
    alwayslink = True,
)

isotrace_library(
    name = "binding",
    srcs = [
        "binding.cc",
        "call.cc",
    ],
    hdrs = [
        "binding.h",
        "call.h",
    ],
    deps = [
        "//ir:error",
        "//ir:internals",
        "//tracer:mode_stack",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/strings",
    ],
)
