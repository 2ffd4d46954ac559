#!/usr/bin/env bash
# Usage: pack.sh COMPILER MANIFEST ARCHIVE
# Packs the manifest's files, with the libraries that they need from the compiler's conda prefix.
set -euo pipefail

readonly compiler=$1 manifest=$2 archive=$3
# shellcheck source=release/bundle.sh
source "${BASH_SOURCE[0]%/*}/bundle.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
name=$(basename "$archive" .tar.gz)
root=$scratch/$name

# What -lisotrace finds. A program needs Abseil for the inline code in our headers, and a C++
# library as new as the one that ours was built with.
write_linker_script() {
  echo '/* GNU ld script */'
  echo INPUT\( libisotrace.so.* libstdc++.so.6 AS_NEEDED\( libgcc_s.so.1 libabsl_* \) \)
}

while read -r destination source; do
  install -D -m 644 "$source" "$root/$destination"
done <"$manifest"
chmod +x "$root/bin/isotrace" "$root"/lib/libisotrace*.so.*
relocate "$root/bin/isotrace" "\$ORIGIN/../lib" "$root/lib"
relocate "$root"/lib/libisotrace.so.* "\$ORIGIN" "$root/lib"

# All of Abseil, since a program cannot mix it with another copy.
for library in "$prefix"/lib/libabsl_*.so; do
  bundle "$("$patchelf" --print-soname "$library")" "$root/lib"
done
(cd "$root/lib" && write_linker_script >libisotrace.so)

# In a folder of its own, so that a program that links it finds none of the libraries above.
chmod +x "$root/lib/c/libisotrace_c.so.1"
bundle_privately "$root/lib/c/libisotrace_c.so.1" private
ln -s libisotrace_c.so.1 "$root/lib/c/libisotrace_c.so"

write_licences "$root/share/licenses"

tar --create --directory="$scratch" --format=gnu --sort=name --mtime=2000-01-01T00:00Z \
  --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX "$name" | gzip --no-name >"$archive"
