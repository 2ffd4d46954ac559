# shellcheck shell=bash
# For suites that run the Python package beside PyTorch. Source this file.

# use_wheel PYTHON: puts the package on PYTHONPATH until the shell exits. It builds the wheel, unless
# ISOTRACE_WHEEL names one.
use_wheel() {
  local root wheel=${ISOTRACE_WHEEL:-}
  root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
  if [[ -z $wheel ]]; then
    (cd "$root" && tools/bazel build //bindings/python:wheel) || return
    wheel=$(echo "$root"/bazel-bin/bindings/python/*.whl)
  fi
  unpacked_wheel=$(mktemp -d) || return
  trap 'rm -rf "$unpacked_wheel"' EXIT
  "$1" -m zipfile -e "$wheel" "$unpacked_wheel" || return
  export PYTHONPATH=$unpacked_wheel${PYTHONPATH:+:$PYTHONPATH}
}
