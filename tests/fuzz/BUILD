load("//tools:defs.bzl", "isotrace_binary", "isotrace_test", "isotrace_test_library")

isotrace_test_library(
    name = "exercise",
    srcs = ["exercise.cc"],
    hdrs = ["exercise.h"],
    deps = [
        "//ir",
        "//ir/graph",
        "//runtime",
        "//tracer",
        "//tracer:reference_backend",
    ],
)

isotrace_test(
    name = "wild_calls_test",
    size = "medium",
    tags = ["readers"],
    deps = [
        ":exercise",
        "//runtime",
        "//tests/support:wild_calls",
        "//tests/transforms:cases",
        "//tracer",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_test_library(
    name = "targets",
    srcs = [
        "mutations.cc",
        "onnx.cc",
        "seeds.cc",
        "targets.cc",
    ],
    hdrs = [
        "mutations.h",
        "onnx.h",
        "targets.h",
    ],
    deps = [
        ":exercise",
        "//formats:npy",
        "//formats:onnx",
        "//formats:pt2",
        "//formats:safetensors",
        "//formats:saved_program",
        "//formats/aten",
        "//formats/io",
        "//formats/onnx:reader",
        "//formats/pt2",
        "//formats/saved",
        "//ir",
        "//ir/text",
        "//runtime",
        "//tests/formats:exported",
        "//tests/formats:onnx_model",
        "//tests/support:random_program",
        "//tests/transforms:cases",
        "//tracer",
        "//tracer:reference_backend",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_test(
    name = "replay_test",
    size = "medium",
    data = glob(
        ["found/**"],
        allow_empty = True,
    ),
    tags = ["readers"],
    deps = [
        ":exercise",
        ":targets",
        "//tests/formats:exported",
        "@com_google_absl//absl/strings",
    ],
)

# These need --config=asan.
[
    isotrace_binary(
        name = name,
        testonly = True,
        srcs = ["fuzzer.cc"],
        linkopts = ["-fsanitize=fuzzer"],
        local_defines = ["ISOTRACE_FUZZ_TARGET='\"{}\"'".format(name)],
        tags = ["manual"],
        deps = [
            ":exercise",
            ":targets",
            "@com_google_absl//absl/strings",
        ],
    )
    for name in [
        "graph_text",
        "npy",
        "onnx",
        "pt2",
        "safetensors",
        "saved_program",
        "size_expression",
    ]
]
