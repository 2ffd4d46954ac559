# shellcheck shell=bash
# Bundles binaries with the libraries that they need from a conda prefix. Source this file, with
# $compiler set to that prefix's.
export LC_ALL=C
: "${compiler:?}"

readonly prefix=${compiler%/bin/*}
readonly strip=${compiler%gcc}strip nm=${compiler%gcc}nm patchelf=$prefix/bin/patchelf

fail() {
  echo "$*" >&2
  exit 1
}

[[ -x $patchelf ]] || fail "This bundles the pinned toolchain's libraries. Build it with tools/bazel."

# The records in conda-meta of the packages whose code is bundled.
declare -A records

# field RECORD NAME: a string in a package's record.
field() {
  sed -n "/^ *\"$2\": /{s/^[^:]*: \"\(.*\)\",\{0,1\}$/\1/p;q}" "$1"
}

# Prints the record of the package that installed a file under the prefix.
owner() {
  grep -lF "\"$1\"" "$prefix"/conda-meta/*.json || fail "No package installed $1."
}

# The libraries that every system has.
system='ld-linux-x86-64|lib(c|m|dl|rt|pthread)'

# relocate FILE RPATH FOLDER: strips a binary, and bundles the libraries that it needs in the folder.
relocate() {
  local needed library
  "$strip" --strip-unneeded "$1"
  "$patchelf" --force-rpath --set-rpath "$2" "$1"
  needed=$("$patchelf" --print-needed "$1")
  for library in $needed; do bundle "$library" "$3"; done
}

# bundle SONAME FOLDER
bundle() {
  local file record original
  [[ ! -e $2/$1 && ! $1 =~ ^($system)\.so ]] || return 0
  file=$(realpath -e --relative-to="$prefix" "$prefix/lib/$1")
  record=$(owner "$file")
  records[$record]=1
  # Installing writes the prefix into some libraries. The package cache has them as they were.
  original=$(field "$record" extracted_package_dir)/$file
  [[ $original != "/$file" && -e $original ]] || original=$prefix/$file
  install -D "$original" "$2/$1"
  relocate "$2/$1" "\$ORIGIN" "$2"
}

# bundle_privately FILE FOLDER: the same for a library with a C interface, into a new folder given
# from its own. Each bundled library and all its symbols get new names. So the process may have
# another Abseil, oneDNN or libstdc++, loaded in any order, and neither copy sees the other.
bundle_privately() {
  # Exceptions need the one unwinder that the process has.
  local system="$system|libgcc_s" folder=${1%/*}/$2 tag library file renames=()
  relocate "$1" "\$ORIGIN/$2" "$folder"
  tag=iso$(cat "$folder"/* | sha256sum | cut -c1-6)
  "$nm" --dynamic --defined-only --without-symbol-versions "$folder"/* |
    awk -v tag="$tag" 'NF == 3 && $2 != "A" { print $3, tag "_" $3 }' | sort -u >"$1.symbols"
  for library in "$folder"/*; do
    library=${library##*/}
    renames+=(--replace-needed "$library" "${library/.so/-$tag.so}")
    "$patchelf" --set-soname "${renames[-1]}" "$folder/$library"
    mv "$folder/$library" "$folder/${renames[-1]}"
  done
  for file in "$1" "$folder"/*; do
    "$patchelf" "${renames[@]}" "$file"
    "$patchelf" --rename-dynamic-symbols "$1.symbols" "$file"
  done
  rm "$1.symbols"
  bundle_arithmetic "$folder" "$tag"
  # The symbols' versions too, or auditwheel takes them for demands on the system's libraries. The
  # loader only compares one side's name and stored hash with the other's.
  sed -i 's/GLIBCXX_3\.4/ISOTCXX_3.4/g; s/CXXABI_1\.3/ISOABI_1.3/g; s/GCC_12\.0/ISO_12.0/g' \
    "$1" "$folder"/*
}

# bundle_arithmetic FOLDER TAG: Highway takes from libgcc_s only arithmetic, which an older system's
# lacks. Such a library gets a copy, and the system's comes first in the search for the unwinder.
bundle_arithmetic() {
  local system=${system/|libgcc_s/} copy=libgcc_s-$2.so.1 library imports
  for library in "$1"/*; do
    imports=$("$nm" --dynamic --undefined-only "$library")
    [[ $imports != *@GCC_12* ]] || "$patchelf" --replace-needed libgcc_s.so.1 "$copy" "$library"
  done
  bundle libgcc_s.so.1 "$1"
  "$patchelf" --set-soname "$copy" "$1/libgcc_s.so.1"
  mv "$1/libgcc_s.so.1" "$1/$copy"
}

# For a library whose licence stands only at the top of its headers.
opening_comment() {
  sed '/\*\//q' "$1"
}

# write_licences FOLDER: of all that has been bundled.
write_licences() (
  # These libraries are headers alone, or linked statically.
  for header in CLI/CLI.hpp dlpack/dlpack.h eigen3/Eigen/Core nlohmann/json.hpp upb/wire/reader.h \
    utf8.h; do
    record=$(owner "include/$header")
    records[$record]=1
  done
  gpl=$(field "$(owner bin/patchelf)" extracted_package_dir)/info/licenses/COPYING
  mkdir -p "$1"
  cd "$1" || exit
  for record in "${!records[@]}"; do
    package=$(basename "${record%-*-*}")
    echo "$package $(field "$record" version) $(field "$record" license)"
    mkdir "$package"
    texts=$(field "$record" extracted_package_dir)/info/licenses
    [[ ! -d $texts ]] || cp -rL "$texts/." "$package"
    sed -n 's|^ *"\(share/licenses/[^"]*\)",\{0,1\}$|\1|p' "$record" |
      while read -r file; do cp "$prefix/$file" "$package"; done
    # GCC's libraries carry only their exception to this licence.
    [[ $(field "$record" license) != GPL-3.0* ]] || cp "$gpl" "$package"
    [[ $package != utfcpp ]] || opening_comment "$prefix/include/utf8.h" >"$package/LICENSE"
    [[ -n $(ls "$package") ]] || fail "The package $package carries no licence text."
  done | sort >BUNDLED
)
