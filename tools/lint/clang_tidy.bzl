"""An aspect that runs clang-tidy on each source file, so that Bazel caches the verdicts."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//tools:unity.bzl", "UnityInfo")

# Diagnostics name files by their links in Bazel's tree; sed restores their paths in the checkout.
_COMMAND = """
set -o pipefail
stamp=$1; shift
"$@" 2>&1 | sed -E 's#^[^:]*/(execroot|_virtual_includes/[^/]+)/isotrace/##' && touch "$stamp"
"""

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []
    contexts = [target[CcInfo].compilation_context] + [
        dep[CcInfo].compilation_context
        for dep in getattr(ctx.rule.attr, "implementation_deps", [])
    ]
    context = cc_common.merge_compilation_contexts(compilation_contexts = contexts)

    flags = ctx.actions.args()
    flags.add("@" + ctx.attr.flags_file)
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(target[CcInfo].compilation_context.local_defines, format_each = "-D%s")
    flags.add_all(context.includes, before_each = "-I")
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")

    # One at a time, which also shows that each compiles alone.
    sources = [
        file
        for source in getattr(ctx.rule.attr, "srcs", [])
        for file in (source[UnityInfo].sources if UnityInfo in source else source[DefaultInfo].files.to_list())
    ]
    stamps = []
    for source in sources:
        if source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("{}.tidy/{}.ok".format(target.label.name, source.short_path))
        ctx.actions.run_shell(
            outputs = [stamp],
            inputs = depset(sources + [ctx.file._config], transitive = [context.headers]),
            command = _COMMAND,
            arguments = [
                stamp.path,
                ctx.attr.clang_tidy,
                "--quiet",
                "--config-file=" + ctx.file._config.path,
                source.path,
                "--",
                flags,
            ],
            # A sandbox would link each of Abseil's headers anew, which takes as long as the check.
            execution_requirements = {"no-sandbox": ""},
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "clang_tidy": attr.string(doc = "The program's path.", mandatory = True),
        "flags_file": attr.string(doc = "Compiler flags. The path changes when they do.", mandatory = True),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
)
