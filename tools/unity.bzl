"""Joins a target's sources into one translation unit. docs/contributing.md says why."""

UnityInfo = provider(doc = "A joined source.", fields = {"sources": "The files that it is made of."})

# `#line` keeps diagnostics and debug information pointing at the files themselves. A Highway source
# includes itself for each instruction set. Now that is the whole unit, whose other parts must appear once.
_JOIN = r"""
set -e
out=$1 unit=$2; shift 2
for file; do
  grep -q HWY_TARGET_INCLUDE "$file" && echo '#if 1' || echo '#if !defined(HWY_ONCE) || HWY_ONCE'
  printf '#line 1 "%s"\n' "$file"
  sed "s|^\(#define HWY_TARGET_INCLUDE\) .*|\1 \"$unit\"|" "$file"
  echo '#endif'
done >"$out"
"""

def _unity_source_impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name + ".cc")
    ctx.actions.run_shell(
        outputs = [out],
        inputs = ctx.files.srcs,
        command = _JOIN,
        arguments = [ctx.actions.args().add(out).add(ctx.label.package + "/" + ctx.label.name + ".cc").add_all(ctx.files.srcs)],
        mnemonic = "JoinSources",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([out])), UnityInfo(sources = ctx.files.srcs)]

_unity_source = rule(
    implementation = _unity_source_impl,
    attrs = {"srcs": attr.label_list(allow_files = [".cc"])},
)

def united(name, srcs):
    """The `srcs` of a C++ target, with those of each folder joined unless --//tools:unity=off.

    Args:
      name: the target's name.
      srcs: its files.

    Returns:
      A value for its attribute.
    """
    folders = {}
    for file in srcs:
        if file.endswith(".cc"):
            folders.setdefault(file.rpartition("/")[0], []).append(file)
    joined = []
    for folder, files in folders.items():
        if len(files) > 1:
            unit = "/".join([part for part in [folder, name + ".unity"] if part])
            _unity_source(name = unit, srcs = files, tags = ["manual"], visibility = ["//visibility:private"])
            joined.append(unit)
            srcs = [file for file in srcs if file not in files]
    parts = [file for files in folders.values() if len(files) > 1 for file in files]
    return srcs + select({Label("//tools:separate_sources"): parts, "//conditions:default": joined})
