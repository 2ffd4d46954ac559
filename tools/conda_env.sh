# shellcheck shell=bash
# Installs pinned conda-forge environments into a cache outside the checkout. Source this file.

isotrace_cache="${ISOTRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/isotrace}"

# Prints the first conda installer on PATH, or says what to install.
find_installer() {
  local name
  for name in micromamba mamba conda; do
    command -v "$name" && return
  done
  echo "isotrace installs its toolchain from conda-forge and needs micromamba, mamba or conda on PATH." >&2
  echo "micromamba is one file: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
  return 1
}

# Prints the entries of a package list, without comments and blank lines.
list_packages() {
  sed -e 's/#.*//' -e 's/[[:space:]]*$//' -e '/^$/d' "$@"
}

# Prints a short hash of standard input.
digest() {
  sha256sum | cut -c1-12
}

# conda_env NAME CONDA_LIST [PIP_LIST]: prints the prefix of an environment with those packages,
# and installs it first if need be. Changing a list gives a new prefix.
conda_env() {
  local name=$1 conda_list=$2 pip_list=${3:-} version prefix
  version=$(list_packages "$conda_list" ${pip_list:+"$pip_list"} | digest)
  mkdir -p "$isotrace_cache" || return
  prefix="$(cd "$isotrace_cache" && pwd -P)/$name-$version"
  if [[ ! -e $prefix/.complete ]]; then
    (install_env "$prefix" "$conda_list" "$pip_list") 9>"$prefix.lock" >&2 || return
  fi
  echo "$prefix"
}

# Environments hold their own path, so they cannot be built aside and renamed. The marker is
# written last instead, and a prefix without it is the remains of an interrupted install.
install_env() {
  local prefix=$1 conda_list=$2 pip_list=$3 installer packages
  flock 9 || return
  [[ -e $prefix/.complete ]] && return
  installer=$(find_installer) || return
  mapfile -t packages < <(list_packages "$conda_list")
  echo "Installing ${packages[*]} into $prefix (first use only)"
  rm -rf "$prefix"
  logged "$prefix.log" "$installer" create --yes --prefix "$prefix" \
    --override-channels --channel conda-forge "${packages[@]}" || return
  if [[ -n $pip_list ]]; then
    logged "$prefix.log" "$prefix/bin/python" -m pip install --requirement "$pip_list" || return
  fi
  touch "$prefix/.complete"
}

# logged LOG COMMAND...: shows a command's output only if it fails. micromamba's own --quiet
# hides the errors too.
logged() {
  local log=$1
  shift
  "$@" </dev/null >"$log" 2>&1 && return
  tail -n 20 "$log"
  echo "The install failed; its whole output is in $log. Run the command again to retry."
  return 1
}
