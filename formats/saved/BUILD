load("//tools:defs.bzl", "isotrace_library")

# Saves and loads programs.
isotrace_library(
    name = "saved",
    srcs = glob(["*.cc"]),
    hdrs = ["//formats:saved_program.h"] + glob(["*.h"]),
    implementation_deps = [
        "//formats/safetensors",
        "//ir/base",
        "//ir/text",
        "//tracer/dispatch",
        "@com_google_absl//absl/crc:crc32c",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats:__pkg__",
        "//formats/model:__pkg__",
        "//tests/formats:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//formats:model_state",
        "//formats/io",
        "//tracer/capture",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/types:span",
    ],
)
