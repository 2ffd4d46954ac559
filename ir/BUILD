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
    implementation_deps = [":parser_internals"],
    visibility = ["//visibility:public"],
    deps = [
        ":error",
        ":graph",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "parser_internals",
    hdrs = [
        "lexer.h",
        "size_parser.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":type",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

isotrace_library(
    name = "dtype",
    srcs = ["dtype.cc"],
    hdrs = ["dtype.h"],
)

isotrace_library(
    name = "error",
    srcs = ["error.cc"],
    hdrs = ["error.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

isotrace_library(
    name = "sizes",
    srcs = [
        "bounds.cc",
        "polynomial.cc",
        "range.cc",
        "shape_env.cc",
        "simplify.cc",
        "sym_int_text.cc",
    ],
    hdrs = [
        "bounds.h",
        "polynomial.h",
        "range.h",
        "shape_env.h",
        "sym_int.h",
    ],
    deps = [
        ":error",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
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
    deps = [
        ":dtype",
        ":error",
        ":sizes",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/hash",
        "@com_google_absl//absl/strings",
    ],
)

# Ops and graphs are one target, because control-flow ops hold graphs and graphs add size ops.
isotrace_library(
    name = "graph",
    srcs = [
        "bindings.cc",
        "graph.cc",
        "names.cc",
        "node.cc",
        "op.cc",
        "printer.cc",
        "shape_rules.cc",
    ] + glob(["primitives/*.cc"]),
    hdrs = [
        "bindings.h",
        "graph.h",
        "names.h",
        "node.h",
        "op.h",
        "primitives.h",
        "shape_rules.h",
    ],
    deps = [
        ":error",
        ":sizes",
        ":type",
        "@com_google_absl//absl/base:no_destructor",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/container:node_hash_map",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
    # Ops register themselves, so that a parsed graph can name one that no code mentions.
    alwayslink = True,
)
