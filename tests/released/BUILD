load("//tools:defs.bzl", "isotrace_test")

# A program for each release, on its public targets alone. None is ever edited: if one stops
# building or passing, so do users' programs.
isotrace_test(
    name = "v0_1_0_test",
    deps = [
        "//formats:npy",
        "//formats:saved_program",
        "//ir",
        "//runtime",
        "//tracer",
        "//tracer:mode_stack",
        "//tracer:reference_backend",
        "//tracer:transforms",
    ],
)
