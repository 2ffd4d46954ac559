# shellcheck shell=bash
# Installs what `tools/bazel --config=aarch64` links against. Source this file.

# aarch64_libraries TOOLCHAIN: prints a prefix with every library, for AArch64.
aarch64_libraries() {
  local here prefix marker
  here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
  prefix=$(CONDA_SUBDIR=linux-aarch64 conda_env aarch64-libraries "$here/libraries.txt") || return
  marker=$prefix/.added-$(list_packages "$here/debian.txt" - <<<"$1" | digest)
  (
    flock 9
    [[ -e $marker ]] && exit
    # These are headers alone.
    ln -sf "$1"/include/{CLI,dlpack,eigen3,nlohmann,utf8,utf8.h} "$prefix/include" &&
      logged "$prefix.log" add_debian_packages "$prefix" "$here/debian.txt" && touch "$marker"
  ) 9>"$prefix.lock" >&2 || return
  echo "$prefix"
}

# add_debian_packages PREFIX LIST: with a state of its own, apt needs no root and installs nothing.
add_debian_packages() {
  local state=$1/apt package apt
  rm -rf "$state"
  mkdir -p "$state"/{lists,archives}/partial "$state/root" && touch "$state/status" || return
  apt=(apt-get --yes -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state"
    -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o Debug::NoLocking=true)
  "${apt[@]}" update &&
    list_packages "$2" | xargs "${apt[@]}" install --download-only --no-install-recommends || return
  for package in "$state"/archives/*.deb; do
    # The C and C++ libraries are the cross compiler's.
    [[ ${package##*/} =~ ^(libc6|libc-|libcrypt|libgcc|libstdc|linux-) ]] ||
      dpkg-deb --extract "$package" "$state/root" || return
  done
  cp -r --no-clobber "$state"/root/usr/include/{gmock,gtest,zip*.h} "$1/include" &&
    find "$state/root" -path '*/aarch64-linux-gnu/lib*' -prune \
      -exec cp -d --no-clobber --target-directory="$1/lib" {} + && rm -rf "$state"
}
