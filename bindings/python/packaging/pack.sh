#!/usr/bin/env bash
# Usage: pack.sh COMPILER PYTHON MODULE NANOBIND_LICENCE WHEEL
set -euo pipefail

readonly compiler=$1 python=$2 module=$3 licence=$4 wheel=$5 here=${BASH_SOURCE[0]%/*}
# shellcheck source=release/bundle.sh
source "$here/../../../release/bundle.sh"

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
name=${wheel##*/}
info=$root/${name%%-cp3*}.dist-info

cp -rL --no-preserve=mode "$here/../isotrace" "$root"
touch "$root/isotrace/py.typed"
install "$module" "$root/isotrace/_core.abi3.so"
bundle_privately "$root/isotrace/_core.abi3.so" ../isotrace.libs
write_licences "$info/licenses"
install -D -m 644 "$licence" "$info/licenses/nanobind/LICENSE"
opening_comment "${licence%/*}/nanobind/ext/robin_map/include/tsl/robin_map.h" \
  >"$info/licenses/nanobind/LICENSE.robin_map"

"$python" "$here/op_functions.py" "$root/isotrace"
"$python" "$here/write_wheel.py" "$root" "$here/../../../README.md" "$wheel"
