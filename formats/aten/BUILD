load("//tools:defs.bzl", "LIGHTLY_OPTIMISED", "isotrace_library")

# Every family of ATen bindings. A new file here needs no other change.
isotrace_library(
    name = "aten",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = LIGHTLY_OPTIMISED,
    implementation_deps = [
        "//tracer/control",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//bindings/python/native:__pkg__",
        "//formats/pt2:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//ir/base",
        "//tracer/dispatch",
        "//tracer/ops",
    ],
    # Families register themselves.
    alwayslink = True,
)
