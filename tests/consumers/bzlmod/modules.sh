# shellcheck shell=bash
# Makes local modules that take the place of a registry's. Source this file in the workspace.

# local_module NAME [LINE...]: starts modules/NAME, whose MODULE.bazel ends with the lines.
local_module() {
  mkdir -p "modules/$1"
  printf '%s\n' "module(name = '$1')" "${@:2}" >"modules/$1/MODULE.bazel"
  touch "modules/$1/BUILD"
  echo "common --override_module=$1=%workspace%/modules/$1" >>.bazelrc
}

# builtin_modules INSTALL_BASE: those that Bazel itself depends on. A C++ build reads only two.
builtin_modules() {
  local name
  while read -r name; do
    local_module "$name"
  done < <(sed -n 's/^bazel_dep(name = "\([^"]*\)".*/\1/p' "$1/embedded_tools/MODULE.bazel")

  cp -r "$1"/platforms/* modules/platforms
  echo "use_repo(use_extension('//host:extension.bzl', 'host_platform'), 'host_platform')" \
    >>modules/platforms/MODULE.bazel

  mkdir modules/rules_cc/cc
  touch modules/rules_cc/cc/BUILD
  for name in cc_binary cc_library cc_shared_library cc_test cc_toolchain cc_toolchain_suite; do
    printf 'def %s(**kwargs):\n    native.%s(**kwargs)\n' $name $name
  done >modules/rules_cc/cc/defs.bzl
}
