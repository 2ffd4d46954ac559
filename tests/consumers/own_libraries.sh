# shellcheck shell=bash
# Makes repositories that stand for a consumer's own libraries. Source this file.

# Prints the prefix of an environment with one package.
installed() {
  echo "$1" >"${work:?}/package.txt"
  conda_env "${1%%=*}" "$work/package.txt"
}

# own_library FOLDER REPOSITORY PACKAGE NAME: the headers in include/NAME and the libraries libNAME*,
# under each label of that repository that isotrace uses.
own_library() {
  local root=$1 prefix label package libraries
  prefix=$(installed "$3")
  rm -rf "${root:?}"/*/
  mkdir -p "$root/include"
  touch "$root/REPO.bazel" "$root/empty.cc"
  ln -s "$prefix/include/$4" "$root/include"
  libraries=$(cd "$prefix/lib" && printf "'-l:%s', " "lib$4"*.so)
  cat >"$root/BUILD" <<END
cc_library(
    name = "installed",
    srcs = ["empty.cc"],
    hdrs = glob(["include/**"]),
    includes = ["include"],
    linkopts = ["'-L$prefix/lib'", "'-Wl,-rpath,$prefix/lib'"] +
               ["-Wl,--push-state,--no-as-needed", $libraries "-Wl,--pop-state"],
    visibility = ["//visibility:public"],
)
END
  while read -r label; do
    package=${label%:*}
    mkdir -p "$root/$package"
    echo "alias(name = '${label##*[:/]}', actual = '//:installed', visibility = ['//visibility:public'])" \
      >>"$root/$package/BUILD"
  done < <(grep -rhoP --include=BUILD "@$2//\K[^\"]+" "$work/source" | sort -u)
}

# own_repository REPOSITORY PACKAGE NAME: the same, declared in the WORKSPACE.
own_repository() {
  own_library "modules/$1" "$@"
  sed -i "/@OWN_LIBRARIES@/a local_repository(name = '$1', path = 'modules/$1')" WORKSPACE
}
