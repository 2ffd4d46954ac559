load("//tools:defs.bzl", "isotrace_library")

package(default_visibility = ["//tests/runtime:__pkg__"])

# Compile, Executable and Jit. Linking it also makes eager ops use the fast kernels.
isotrace_library(
    name = "runtime",
    srcs = [
        "compile.cc",
        "eager.cc",
        "jit.cc",
    ],
    hdrs = [
        "compile.h",
        "jit.h",
    ],
    implementation_deps = [
        ":compiled_graph",
        ":passes",
        "//ir:internals",
        "//kernels:parallel",
        "@com_google_absl//absl/algorithm:container",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":compile_options",
        ":profile",
        "//ir",
        "//tracer",
        "//tracer:mode_stack",
        "//tracer:reference_backend",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/types:span",
    ],
    alwayslink = True,
)

isotrace_library(
    name = "compile_options",
    hdrs = ["compile_options.h"],
)

isotrace_library(
    name = "profile",
    srcs = ["profile.cc"],
    hdrs = ["profile.h"],
    deps = ["@com_google_absl//absl/strings:str_format"],
)

isotrace_library(
    name = "compiled_graph",
    srcs = [
        "bounded_cache.cc",
        "compiled_graph.cc",
        "exactness.cc",
        "output_buffers.cc",
        "stages.cc",
        "workspace.cc",
    ],
    hdrs = [
        "bounded_cache.h",
        "compiled_graph.h",
        "exactness.h",
        "output_buffers.h",
        "stages.h",
        "workspace.h",
    ],
    deps = [
        ":lowering",
        ":memory",
        ":plan",
        ":schedule",
        "//ir:graph",
        "//ir:internals",
        "//ir:type",
        "//kernels:parallel",
        "//tracer:internals",
        "//tracer:mode_stack",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "memory",
    srcs = [
        "memory.cc",
        "memory_plan.cc",
    ],
    hdrs = [
        "memory.h",
        "memory_plan.h",
    ],
    deps = [
        "//ir:error",
        "//kernels:kernel",
        "//kernels:parallel",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "schedule",
    srcs = [
        "fusable.cc",
        "schedule.cc",
    ],
    hdrs = [
        "fusable.h",
        "schedule.h",
    ],
    deps = [
        "//ir:error",
        "//ir:graph",
        "//ir:internals",
        "//kernels:kernel",
        "//kernels:simd",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "plan",
    srcs = [
        "plan.cc",
        "plan_builder.cc",
    ],
    hdrs = [
        "plan.h",
        "plan_builder.h",
    ],
    deps = [
        ":memory",
        ":profile",
        "//ir:error",
        "//ir:graph",
        "//ir:internals",
        "//kernels:kernel",
        "//kernels:simd",
        "//tracer:mode_stack",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

isotrace_library(
    name = "lowering",
    srcs = [
        "lower_attention.cc",
        "lower_fused.cc",
        "lower_integers.cc",
        "lower_matmul.cc",
        "lower_movement.cc",
        "lower_windowed.cc",
        "lowering.cc",
        "weight_cache.cc",
    ],
    hdrs = [
        "lowering.h",
        "weight_cache.h",
    ],
    deps = [
        ":memory",
        ":plan",
        ":schedule",
        "//ir:error",
        "//ir:graph",
        "//ir:internals",
        "//kernels:kernel",
        "//kernels:onednn",
        "//kernels:simd",
        "//kernels/reference",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

isotrace_library(
    name = "passes",
    srcs = [
        "constant_products.cc",
        "fold_constants.cc",
        "open_composites.cc",
        "recognize_activations.cc",
        "recognize_attention.cc",
        "rewriter.cc",
        "simplify.cc",
    ],
    hdrs = [
        "passes.h",
        "rewriter.h",
    ],
    deps = [
        ":schedule",
        "//ir:error",
        "//ir:graph",
        "//ir:internals",
        "//tracer",
        "//tracer:internals",
        "//tracer:mode_stack",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/types:span",
    ],
)
