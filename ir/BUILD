load("//tools:defs.bzl", "isotrace_library")

package(default_visibility = ["//:internal"])

# Graphs: building, editing, verifying, printing and parsing. It needs only Abseil.
isotrace_library(
    name = "ir",
    srcs = [
        "inline.cc",
        "lexer.cc",
        "matcher.cc",
        "parser.cc",
        "passes.cc",
        "size_parser.cc",
        "verifier.cc",
    ],
    hdrs = [
        "inline.h",
        "matcher.h",
        "parser.h",
        "passes.h",
        "verifier.h",
    ],
    implementation_deps = [
        ":internals",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":error",
        ":graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

# The headers that users do not get. Their code is in the targets below.
isotrace_library(
    name = "internals",
    hdrs = [
        "bindings.h",
        "bounds.h",
        "lexer.h",
        "limits.h",
        "names.h",
        "polynomial.h",
        "shape_rules.h",
        "size_parser.h",
    ],
    deps = [
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
    ],
)

isotrace_library(
    name = "printable",
    hdrs = ["printable.h"],
)

isotrace_library(
    name = "dtype",
    srcs = ["dtype.cc"],
    hdrs = ["dtype.h"],
)

isotrace_library(
    name = "error",
    srcs = [
        "error.cc",
        "limits.cc",
    ],
    hdrs = ["error.h"],
    implementation_deps = [":internals"],
    deps = [
        ":printable",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "sizes",
    srcs = [
        "bounds.cc",
        "names.cc",
        "polynomial.cc",
        "range.cc",
        "shape_env.cc",
        "simplify.cc",
        "sym_int_text.cc",
    ],
    hdrs = [
        "range.h",
        "shape_env.h",
        "sym_int.h",
    ],
    implementation_deps = [
        ":internals",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        ":error",
        ":printable",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

isotrace_library(
    name = "type",
    srcs = [
        "attr.cc",
        "type.cc",
    ],
    hdrs = [
        "attr.h",
        "type.h",
    ],
    implementation_deps = [
        ":internals",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        ":dtype",
        ":error",
        ":printable",
        ":sizes",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

# Ops and graphs are one target, because control-flow ops hold graphs and graphs add size ops.
isotrace_library(
    name = "graph",
    srcs = [
        "bindings.cc",
        "graph.cc",
        "node.cc",
        "op.cc",
        "printer.cc",
        "shape_rules.cc",
    ] + glob(["primitives/*.cc"]),
    hdrs = [
        "graph.h",
        "node.h",
        "op.h",
        "primitives.h",
    ],
    implementation_deps = [
        ":internals",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/strings",
    ],
    deps = [
        ":error",
        ":printable",
        ":sizes",
        ":type",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
    ],
    # Ops register themselves, so that a parsed graph can name one that no code mentions.
    alwayslink = True,
)
