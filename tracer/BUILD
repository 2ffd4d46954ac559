load("//tools:defs.bzl", "isotrace_library")

package(default_visibility = ["//:internal"])

# Tensors, op functions, tracing and control flow. It links no kernel.
isotrace_library(
    name = "tracer",
    visibility = ["//visibility:public"],
    deps = [
        ":control_flow",
        ":modes",
        ":ops",
        ":partition",
        ":rewrite",
        ":trace",
    ],
)

# Tensors, dispatch and modes, and what the bottom of the stack needs to carry out any op.
isotrace_library(
    name = "mode_stack",
    srcs = [
        "backend.cc",
        "define_op.cc",
        "generator.cc",
        "interpreter.cc",
        "level.cc",
        "mode_stack.cc",
        "op_call.cc",
        "op_function.cc",
        "origin.cc",
        "run_control_flow.cc",
        "tensor.cc",
    ],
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
        "run_control_flow.h",
        "tensor.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//ir:error",
        "//ir:graph",
        "//ir:sizes",
        "//ir:type",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "tree",
    srcs = [
        "tree.cc",
        "tree_spec.cc",
    ],
    hdrs = [
        "tree.h",
        "tree_spec.h",
    ],
    deps = [
        ":mode_stack",
        "//ir:error",
        "//ir:type",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "trace",
    srcs = [
        "decompositions.cc",
        "program.cc",
        "recorder.cc",
        "retrace.cc",
        "trace.cc",
        "trace_inputs.cc",
    ],
    hdrs = [
        "decompositions.h",
        "program.h",
        "recorder.h",
        "retrace.h",
        "trace.h",
        "trace_inputs.h",
        "trace_options.h",
    ],
    deps = [
        ":mode_stack",
        ":tree",
        "//ir",
        "//ir:graph",
        "//ir:sizes",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "ops",
    srcs = glob(["ops/**/*.cc"]),
    hdrs = ["ops.h"] + glob(["ops/**/*.h"]),
    deps = [
        ":control_flow",
        ":mode_stack",
        "//ir:error",
        "//ir:graph",
        "//ir:type",
        "@com_google_absl//absl/strings",
    ],
    # Composites register themselves, so that a parsed graph can name one that no code mentions.
    alwayslink = True,
)

# Lets ops and real-mode traces compute without the runtime or oneDNN.
isotrace_library(
    name = "reference_backend",
    srcs = ["reference_backend.cc"],
    hdrs = ["reference_backend.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":mode_stack",
        "//ir:error",
        "//ir:graph",
        "//kernels:reference",
        "@com_google_absl//absl/base:no_destructor",
    ],
    alwayslink = True,
)

isotrace_library(
    name = "control_flow",
    srcs = [
        "control_flow.cc",
        "subgraph.cc",
    ],
    hdrs = [
        "control_flow.h",
        "subgraph.h",
    ],
    deps = [
        ":mode_stack",
        ":trace",
        "//ir:graph",
    ],
)

# Grad, Vjp, Jvp, Vmap, Jacobian, Hessian and custom rules.
isotrace_library(
    name = "transforms",
    srcs = glob(["transforms/*.cc"]),
    hdrs = [
        "transforms.h",
        "transforms/flat.h",
        "transforms/options.h",
        "transforms/rules.h",
    ],
    implementation_deps = [
        ":transform_internals",
        "//ir:error",
        "//ir:graph",
        "@com_google_absl//absl/base:no_destructor",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":tracer",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

isotrace_library(
    name = "transform_internals",
    hdrs = [
        "transforms/batching.h",
        "transforms/bodies.h",
        "transforms/forward.h",
        "transforms/helpers.h",
        "transforms/registry.h",
        "transforms/reverse.h",
        "transforms/transform_mode.h",
    ],
    visibility = ["//tests/transforms:__pkg__"],
    deps = [
        ":tracer",
        "//ir:graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

isotrace_library(
    name = "modes",
    srcs = glob(["modes/*.cc"]),
    hdrs = ["modes.h"],
    deps = [
        ":mode_stack",
        "//ir:graph",
    ],
)

isotrace_library(
    name = "rewrite",
    srcs = ["rewrite.cc"],
    hdrs = ["rewrite.h"],
    deps = [
        ":mode_stack",
        ":trace",
        "//ir",
    ],
)

isotrace_library(
    name = "partition",
    srcs = ["partition.cc"],
    hdrs = ["partition.h"],
    deps = [
        ":mode_stack",
        ":trace",
        "//ir",
        "//ir:graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
    ],
    # It registers the `partition` op.
    alwayslink = True,
)
