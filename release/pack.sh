#!/usr/bin/env bash
# Usage: pack.sh COMPILER MANIFEST ARCHIVE
# Packs the manifest's files, with the libraries that they need from the compiler's conda prefix.
set -euo pipefail
export LC_ALL=C

readonly compiler=$1 manifest=$2 archive=$3
readonly prefix=${compiler%/bin/*}
readonly strip=${compiler%gcc}strip patchelf=$prefix/bin/patchelf

fail() {
  echo "$*" >&2
  exit 1
}

[[ -x $patchelf ]] || fail "The archive bundles the pinned toolchain's libraries. Build it with tools/bazel."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
name=$(basename "$archive" .tar.gz)
root=$scratch/$name

# The records in conda-meta of the packages whose code is in the archive.
declare -A records

# field RECORD NAME: a string in a package's record.
field() {
  sed -n "/^ *\"$2\": /{s/^[^:]*: \"\(.*\)\",\{0,1\}$/\1/p;q}" "$1"
}

# Prints the record of the package that installed a file under the prefix.
owner() {
  grep -lF "\"$1\"" "$prefix"/conda-meta/*.json || fail "No package installed $1."
}

# relocate FILE RPATH: strips a binary, and bundles the libraries that it needs.
relocate() {
  local needed library
  "$strip" --strip-unneeded "$1"
  "$patchelf" --force-rpath --set-rpath "$2" "$1"
  needed=$("$patchelf" --print-needed "$1")
  for library in $needed; do bundle "$library"; done
}

# bundle SONAME: adds a library of the prefix, unless it is part of glibc.
bundle() {
  local file record original
  [[ ! -e $root/lib/$1 && ! $1 =~ ^(ld-linux-x86-64|lib(c|m|dl|rt|pthread))\.so ]] || return 0
  file=$(realpath -e --relative-to="$prefix" "$prefix/lib/$1")
  record=$(owner "$file")
  records[$record]=1
  # Installing writes the prefix into some libraries. The package cache has them as they were.
  original=$(field "$record" extracted_package_dir)/$file
  [[ $original != "/$file" && -e $original ]] || original=$prefix/$file
  install "$original" "$root/lib/$1"
  relocate "$root/lib/$1" "\$ORIGIN"
}

# What -lisotrace finds. A program needs Abseil for the inline code in our headers, and a C++
# library as new as the one that ours was built with.
write_linker_script() {
  echo '/* GNU ld script */'
  echo INPUT\( libisotrace.so.* libstdc++.so.6 AS_NEEDED\( libgcc_s.so.1 libabsl_* \) \)
}

write_licences() {
  local record package texts
  for record in "${!records[@]}"; do
    package=$(basename "${record%-*-*}")
    echo "$package $(field "$record" version) $(field "$record" license)"
    mkdir "$package"
    texts=$(field "$record" extracted_package_dir)/info/licenses
    [[ ! -d $texts ]] || cp -rL "$texts/." "$package"
    sed -n 's|^ *"\(share/licenses/[^"]*\)",\{0,1\}$|\1|p' "$record" |
      while read -r file; do cp "$prefix/$file" "$package"; done
    rmdir --ignore-fail-on-non-empty "$package"
  done | sort >BUNDLED
}

while read -r destination source; do
  install -D -m 644 "$source" "$root/$destination"
done <"$manifest"
chmod +x "$root/bin/isotrace" "$root"/lib/libisotrace.so.*
relocate "$root/bin/isotrace" "\$ORIGIN/../lib"
relocate "$root"/lib/libisotrace.so.* "\$ORIGIN"

# All of Abseil, since a program cannot mix it with another copy.
for library in "$prefix"/lib/libabsl_*.so; do
  bundle "$("$patchelf" --print-soname "$library")"
done
(cd "$root/lib" && write_linker_script >libisotrace.so)

# These libraries are headers alone.
for header in CLI/CLI.hpp dlpack/dlpack.h eigen3/Eigen/Core nlohmann/json.hpp utf8.h; do
  record=$(owner "include/$header")
  records[$record]=1
done
mkdir -p "$root/share/licenses"
cd "$root/share/licenses"
write_licences
cd "$OLDPWD"

tar --create --directory="$scratch" --format=gnu --sort=name --mtime=2000-01-01T00:00Z \
  --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX "$name" | gzip --no-name >"$archive"
