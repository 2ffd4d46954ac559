load("//tools:defs.bzl", "isotrace_library")

# Tensors and modes, and what the bottom of the stack needs to carry out any op.
isotrace_library(
    name = "dispatch",
    srcs = glob(["*.cc"]),
    hdrs = [
        "//tracer:backend.h",
        "//tracer:define_op.h",
        "//tracer:generator.h",
        "//tracer:interpreter.h",
        "//tracer:level.h",
        "//tracer:mode_stack.h",
        "//tracer:op_call.h",
        "//tracer:op_function.h",
        "//tracer:origin.h",
        "//tracer:run_limits.h",
        "//tracer:tensor.h",
    ] + glob(["*.h"]),
    implementation_deps = [
        "//ir/primitives",
        "//ir/sizes",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/strings",
    ],
    visibility = [
        "//formats:__subpackages__",
        "//runtime:__subpackages__",
        "//tracer:__subpackages__",
    ],
    deps = [
        "//ir/base",
        "//ir/graph",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
    ],
)
