load("//tools:defs.bzl", "isotrace_test")

[
    isotrace_test(
        name = name,
        deps = [
            "//ir",
            "//ir/graph",
            "//tests/support:random_program",
            "//tests/support:tensors",
            "//tests/support:wild_calls",
            "//tracer",
            "//tracer:reference_backend",
        ],
    )
    for name in [
        "bad_arguments_test",
        "cases_test",
        "control_flow_test",
        "extending_test",
        "graph_tools_test",
        "modes_test",
        "ops_test",
        "printing_test",
        "replay_property_test",
        "trace_test",
    ]
]

isotrace_test(
    name = "effects_test",
    deps = [
        "//ir",
        "//tests/support:logging_ops",
        "//tests/support:tensors",
        "//tracer",
        "//tracer:reference_backend",
        "//tracer:transforms",
    ],
)
