load("//tools:defs.bzl", "isotrace_library")

# Files, JSON, zip archives and stored tensors.
isotrace_library(
    name = "io",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@libzip",
        "@nlohmann_json//:json",
    ],
    visibility = [
        "//bindings:__subpackages__",
        "//cli:__pkg__",
        "//formats:__subpackages__",
        "//tests/formats:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//ir/base",
        "//tracer/dispatch",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/types:span",
    ],
)
