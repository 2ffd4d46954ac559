"""The rule for the release archive. It needs the pinned toolchain, whose libraries it bundles."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//tools:version.bzl", "VERSION")

_NAME = "isotrace-{}-linux-x86_64".format(VERSION)

# Releases are compatible in source only, so each has a name of its own.
_SONAME = "libisotrace.so." + VERSION

def _shared_library(ctx, toolchain, cc_info):
    """Links every object. A cc_binary would drop those that nothing in the library refers to."""
    inputs = cc_info.linking_context.linker_inputs.to_list()
    objects = [file for input in inputs for library in input.libraries for file in library.pic_objects]
    return cc_common.link(
        name = "isotrace",
        actions = ctx.actions,
        cc_toolchain = toolchain,
        feature_configuration = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain),
        compilation_outputs = cc_common.create_compilation_outputs(pic_objects = depset(objects)),
        output_type = "dynamic_library",
        user_link_flags = [flag for input in inputs for flag in input.user_link_flags] + [
            "-Wl,-soname," + _SONAME,
            "-Wl,-z,defs",
            # The library keeps its own instances of templates, whatever compiled the program's.
            "-Wl,-Bsymbolic-functions",
        ],
    ).library_to_link.resolved_symlink_dynamic_library

def _headers(cc_info):
    """Maps the name by which each header is included to its file."""
    context = cc_info.compilation_context
    folders = [folder + "/" for folder in context.includes.to_list() + context.system_includes.to_list()]
    return {
        header.path.removeprefix(folder): header
        for header in context.headers.to_list()
        for folder in folders
        if header.path.startswith(folder)
    }

def _release_archive_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    cc_info = cc_common.merge_cc_infos(cc_infos = [target[CcInfo] for target in ctx.attr.libraries])
    files = {"include/" + name: file for name, file in _headers(cc_info).items()}
    files["include/isotrace/bindings/c/isotrace.h"] = ctx.file._c_header
    files["lib/c/" + ctx.file._c_library.basename] = ctx.file._c_library
    files["bin/isotrace"] = ctx.file.command
    files["lib/" + _SONAME] = _shared_library(ctx, toolchain, cc_info)
    for target, folder in ctx.attr.templates.items():
        template = target.files.to_list()[0]
        file = ctx.actions.declare_file("{}/{}".format(folder, template.basename))
        ctx.actions.expand_template(
            template = template,
            output = file,
            substitutions = {"@SONAME@": _SONAME, "@VERSION@": VERSION},
        )
        files["{}/{}".format(folder, template.basename)] = file

    manifest = ctx.actions.declare_file(ctx.label.name + ".manifest")
    ctx.actions.write(manifest, "".join(["{} {}\n".format(name, file.path) for name, file in files.items()]))
    archive = ctx.actions.declare_file(_NAME + ".tar.gz")
    ctx.actions.run(
        executable = ctx.file._pack,
        arguments = [toolchain.compiler_executable, manifest.path, archive.path],
        inputs = [manifest, ctx.file._bundle] + files.values(),
        outputs = [archive],
        mnemonic = "ReleaseArchive",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([archive]))]

release_archive = rule(
    implementation = _release_archive_impl,
    attrs = {
        "command": attr.label(allow_single_file = True),
        "libraries": attr.label_list(providers = [CcInfo]),
        "templates": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "Maps a file with @VERSION@ or @SONAME@ in it to its folder in the archive.",
        ),
        "_bundle": attr.label(default = "bundle.sh", allow_single_file = True),
        "_c_header": attr.label(default = "//bindings/c:isotrace.h", allow_single_file = True),
        "_c_library": attr.label(default = "//bindings/c:libisotrace_c.so.1", allow_single_file = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_pack": attr.label(default = "pack.sh", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
