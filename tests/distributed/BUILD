load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:defs.bzl", "isotrace_binary", "isotrace_test")

# With no MPI and no kernel but the reference ones.
isotrace_test(
    name = "tracing_test",
    deps = [
        "//distributed:collectives",
        "//formats:pt2",
        "//formats:saved_program",
        "//tests/formats:exported",
        "//tests/support:tensors",
        "//tracer:reference_backend",
        "//tracer:transforms",
    ],
)

# By itself it is a world of one. mpirun_test starts it on several ranks.
isotrace_test(
    name = "ranks_test",
    tags = ["threads"],
    deps = [
        "//distributed",
        "//runtime",
        "//tests/support:tensors",
        "//tracer:transforms",
    ],
)

isotrace_binary(
    name = "misbehave",
    testonly = True,
    srcs = ["misbehave.cc"],
    deps = ["//distributed"],
)

[
    sh_test(
        name = library + "_test",
        size = "medium",
        srcs = ["mpirun_test.sh"],
        args = ["$(location @%s//:mpirun)" % library],
        data = [
            ":misbehave",
            ":ranks_test",
            "//cli:isotrace",
            "//examples:train",
            "//tests/tools:cases.sh",
            "@%s//:mpirun" % library,
        ],
        tags = [
            "cpu:2",
            "no_sanitizers",
        ],
    )
    for library in [
        "mpich",
        "openmpi",
    ]
]
