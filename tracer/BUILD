load("//tools:defs.bzl", "isotrace_library")

package(default_visibility = ["//:internal"])

_OP_INTERNALS = [
    "ops/building_blocks.h",
    "ops/nn/helpers.h",
    "ops/nn/windows.h",
]

# Tensors, op functions, tracing and control flow. It links no kernel.
isotrace_library(
    name = "tracer",
    visibility = ["//visibility:public"],
    deps = [
        ":call_opener",
        ":control_flow",
        ":modes",
        ":ops",
        ":partition",
        ":rewrite",
        ":trace",
    ],
)

# The headers that users do not get. Their code is in the targets below.
isotrace_library(
    name = "internals",
    hdrs = [
        "recorder.h",
        "retrace.h",
        "run_control_flow.h",
        "subgraph.h",
        "trace_inputs.h",
    ] + _OP_INTERNALS,
    deps = [
        "//ir:internals",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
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
        "run_limits.cc",
        "tensor.cc",
        "tensor_text.cc",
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
        "run_limits.h",
        "tensor.h",
    ],
    implementation_deps = [
        ":internals",
        "//ir:internals",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//ir:error",
        "//ir:graph",
        "//ir:sizes",
        "//ir:type",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/time",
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
    implementation_deps = [
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        ":mode_stack",
        "//ir:error",
        "//ir:type",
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
        "trace.h",
        "trace_options.h",
    ],
    implementation_deps = [
        ":internals",
        "//ir:internals",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        ":mode_stack",
        ":tree",
        "//ir",
        "//ir:graph",
        "//ir:sizes",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
    ],
)

isotrace_library(
    name = "ops",
    srcs = glob(["ops/**/*.cc"]),
    hdrs = ["ops.h"] + glob(
        ["ops/**/*.h"],
        exclude = _OP_INTERNALS,
    ),
    implementation_deps = [
        ":internals",
        "//ir:internals",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        ":control_flow",
        ":mode_stack",
        "//ir:error",
        "//ir:graph",
        "//ir:type",
    ],
    # Composites register themselves, so that a parsed graph can name one that no code mentions.
    alwayslink = True,
)

isotrace_library(
    name = "call_opener",
    srcs = ["call_opener.cc"],
    implementation_deps = [
        ":mode_stack",
        "//ir",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
    # It registers itself with the parser.
    alwayslink = True,
)

# Lets ops and real-mode traces compute without the runtime or oneDNN.
isotrace_library(
    name = "reference_backend",
    srcs = ["reference_backend.cc"],
    hdrs = ["reference_backend.h"],
    implementation_deps = [
        "//ir:internals",
        "//kernels:reference",
        "@com_google_absl//absl/base:no_destructor",
    ],
    visibility = ["//visibility:public"],
    deps = [":mode_stack"],
    alwayslink = True,
)

isotrace_library(
    name = "control_flow",
    srcs = [
        "control_flow.cc",
        "subgraph.cc",
    ],
    hdrs = ["control_flow.h"],
    implementation_deps = [
        ":internals",
        "//ir:internals",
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
        ":internals",
        ":transform_internals",
        "//ir:internals",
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
        ":internals",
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
    implementation_deps = [
        ":internals",
        "//ir:internals",
    ],
    deps = [
        ":mode_stack",
        "//ir:graph",
    ],
)

isotrace_library(
    name = "rewrite",
    srcs = ["rewrite.cc"],
    hdrs = ["rewrite.h"],
    implementation_deps = [
        ":internals",
        "//ir:internals",
    ],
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
    implementation_deps = [
        ":internals",
        "//ir:internals",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
    deps = [
        ":mode_stack",
        ":trace",
        "//ir",
        "//ir:graph",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
    ],
    # It registers the `partition` op.
    alwayslink = True,
)
