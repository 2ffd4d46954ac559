load("//tools:defs.bzl", "isotrace_library")

# The headers here are public. The code behind each is in a room: a folder below this one.
exports_files(
    glob(["*.h"]),
    visibility = [":__subpackages__"],
)

# Tensors, Dispatch, modes, and defining ops.
isotrace_library(
    name = "mode_stack",
    hdrs = [
        "backend.h",
        "define_op.h",
        "generator.h",
        "interpreter.h",
        "level.h",
        "mode_stack.h",
        "op_call.h",
        "op_function.h",
        "origin.h",
        "run_limits.h",
        "tensor.h",
    ],
    implementation_deps = ["//tracer/dispatch"],
    visibility = ["//visibility:public"],
    deps = [
        "//ir",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/time",
        "@com_google_absl//absl/types:span",
    ],
)

# Op functions, tracing and control flow. It links no kernel.
isotrace_library(
    name = "tracer",
    hdrs = [
        "control_flow.h",
        "decompositions.h",
        "modes.h",
        "ops.h",
        "partition.h",
        "program.h",
        "rewrite.h",
        "trace.h",
        "trace_options.h",
        "tree.h",
        "tree_spec.h",
        "//tracer/ops:public_headers",
    ],
    implementation_deps = [
        "//tracer/capture",
        "//tracer/control",
        "//tracer/modes",
        "//tracer/ops",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":mode_stack",
        "//ir",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/types:span",
    ],
)

# Grad, Vjp, Jvp, Vmap, Jacobian, Hessian and custom rules.
isotrace_library(
    name = "transforms",
    hdrs = [
        "transforms.h",
        "//tracer/transforms:flat.h",
        "//tracer/transforms:options.h",
        "//tracer/transforms:rules.h",
    ],
    implementation_deps = ["//tracer/transforms"],
    visibility = ["//visibility:public"],
    deps = [
        ":tracer",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

# Sgd, AdamW and gradient clipping.
isotrace_library(
    name = "optimizers",
    srcs = ["optimizers.cc"],
    hdrs = ["optimizers.h"],
    visibility = ["//visibility:public"],
    deps = [":tracer"],
)

# Lets ops and real-mode traces compute without the runtime or oneDNN.
isotrace_library(
    name = "reference_backend",
    srcs = ["reference_backend.cc"],
    hdrs = ["reference_backend.h"],
    implementation_deps = [
        "//ir/graph",
        "//kernels/reference",
        "@com_google_absl//absl/base:no_destructor",
    ],
    visibility = ["//visibility:public"],
    deps = [":mode_stack"],
    alwayslink = True,
)
