# shellcheck shell=bash
# Sets up the compiler of `tools/bazel --config=asan` and `--config=tsan`. Source this file.

# sanitizing_compiler TOOLCHAIN CONFIG: prints the path of a script that runs the pinned Clang with
# that configuration's sanitizers, on the toolchain's standard library and a precompiled header.
sanitizing_compiler() {
  local toolchain=$1 config=$2 tools clang folder flags
  tools=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
  clang=$(conda_env clang "$tools/clang.txt") || return
  flags=(
    --driver-mode=g++ --target=x86_64-conda-linux-gnu "--gcc-toolchain=$toolchain"
    "--sysroot=$toolchain/x86_64-conda-linux-gnu/sysroot" -isystem "$toolchain/include"
    -Qunused-arguments
  )
  case $config in
    asan) flags+=("-fsanitize=address,undefined" -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS) ;;
    tsan) flags+=(-fsanitize=thread) ;;
  esac
  folder=$clang/$config-$(cat "$tools"/{sanitizers/*,lint/precompiled.h} - <<<"${flags[*]}" | digest)
  flags+=(-isystem "$folder")
  (
    flock 9
    [[ -x $folder/clang ]] && exit
    mkdir -p "$folder" &&
      cat "$tools/sanitizers/prebuilt_abseil.h" "$tools/lint/precompiled.h" >"$folder/all.h" &&
      "$clang/bin/clang-22" "${flags[@]}" -std=c++20 -O1 -fPIC -fpch-instantiate-templates \
        -Xclang -fno-pch-timestamp -xc++-header "$folder/all.h" -o "$folder/all.pch" &&
      cat >"$folder/new" <<SCRIPT &&
#!/usr/bin/env bash
[[ " \$* " == *" -std=c++20 "*" -c "* ]] && header=(-include-pch $(printf %q "$folder/all.pch") -Xclang -fno-validate-pch)
exec $(printf '%q ' "$clang/bin/clang-22" "${flags[@]}")"\${header[@]}" "\$@"
SCRIPT
      chmod +x "$folder/new" && mv "$folder/new" "$folder/clang"
  ) 9>"$folder.lock" >&2 || return
  echo "$folder/clang"
}
