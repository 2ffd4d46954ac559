#!/usr/bin/env bash
# Tests how tools/bazel installs its toolchain, against a mock installer.
source tests/tools/cases.sh

# set_up INSTALLER...: a checkout, an empty cache, and a PATH with basic programs and these mocks.
set_up() {
  local name
  mkdir "$scratch/bin" "$scratch/tools"
  cp tools/{bazel,conda_env.sh,toolchain.txt} "$scratch/tools"
  chmod u+w "$scratch/tools/toolchain.txt"
  for name in bash cat chmod cut dirname flock mkdir mv rm sed sha256sum sleep tail touch uname; do
    ln -s "$(command -v $name)" "$scratch/bin"
  done
  for name in "$@"; do cp tests/tools/mock_installer.sh "$scratch/bin/$name"; done
  export MOCK_STATE=$scratch ISOTRACE_CACHE="$scratch/my cache"
}

bazel() { PATH=$scratch/bin "$scratch/tools/bazel" "$@"; }
installs() { wc -l <"$scratch/calls"; }
await_installer() { until [[ -e $scratch/started ]]; do sleep 0.02; done; }

test_installs_the_pinned_packages_once() {
  set_up micromamba
  expect_in "$(bazel version)" '[version]'
  expect_in "$(bazel version 2>&1)" '[version]'
  expect_eq "$(installs)" 1
  expect_in "$(<"$scratch/calls")" '--override-channels --channel conda-forge bazel='
}

test_keeps_spaces_in_paths_and_arguments() {
  set_up micromamba
  output=$(bazel run //x -- 'a b' '')
  expect_in "$output" "[--output_user_root=$ISOTRACE_CACHE/toolchain-"
  expect_in "$output" '[run][//x][--][a b][]'
}

test_keeps_a_bounded_disk_cache_beside_the_toolchain() {
  set_up micromamba
  [[ $(bazel version) =~ \[--bazelrc=([^]]*)\] ]] || fail "passed no defaults"
  expect_in "$(<"${BASH_REMATCH[1]}")" "--disk_cache=\"$ISOTRACE_CACHE/disk\""
  expect_in "$(<"${BASH_REMATCH[1]}")" '--experimental_disk_cache_gc_max_size='
}

test_exits_with_the_status_of_bazel() {
  set_up micromamba
  MOCK_BAZEL_STATUS=3 bazel test || status=$?
  expect_eq "${status:-0}" 3
}

test_prefers_micromamba_then_mamba_then_conda() {
  set_up micromamba mamba conda
  for name in micromamba mamba conda; do
    bazel version
    expect_eq "$(tail -n 1 "$scratch/calls" | cut -d ' ' -f 1)" $name
    rm -r "${scratch:?}/bin/$name" "$ISOTRACE_CACHE"
  done
}

test_says_what_to_install() {
  set_up
  output=$(bazel version 2>&1) && fail "succeeded with no installer"
  expect_in "$output" 'needs micromamba, mamba or conda on PATH'
}

test_needs_no_installer_once_installed() {
  set_up conda
  bazel version
  rm "$scratch/bin/conda"
  expect_in "$(bazel version)" '[version]'
}

test_shows_why_an_install_failed_and_retries() {
  set_up micromamba
  output=$(MOCK_BEHAVIOUR=fail bazel version 2>&1) && fail "succeeded with a failed install"
  expect_in "$output" 'the network is down'
  expect_in "$(bazel version)" '[version]'
}

test_recovers_from_a_killed_install() {
  set_up micromamba
  # Job control gives the job a process group of its own, so that all of it can be killed.
  set -m
  MOCK_BEHAVIOUR='wait' bazel version &
  await_installer
  kill -KILL -- -$!
  wait $! || true
  expect_in "$(bazel version)" '[version]'
  expect_eq "$(installs)" 2
}

test_concurrent_starts_share_one_install() {
  set_up micromamba
  for i in 1 2 3; do MOCK_BEHAVIOUR='wait' bazel "run$i" >"$scratch/output$i" & done
  await_installer
  # Time for the others to start an install of their own, if nothing holds them back.
  sleep 0.5
  touch "$scratch/go"
  wait
  for i in 1 2 3; do expect_in "$(<"$scratch/output$i")" "[run$i]"; done
  expect_eq "$(installs)" 1
}

test_a_new_pin_installs_anew_and_a_comment_does_not() {
  set_up micromamba
  before=$(bazel version)
  echo '# A comment.' >>"$scratch/tools/toolchain.txt"
  expect_eq "$(bazel version)" "$before"
  echo 'libzip=1.11' >>"$scratch/tools/toolchain.txt"
  [[ $(bazel version) != "$before" ]] || fail "kept the old toolchain"
  expect_eq "$(installs)" 2
}

run_cases
