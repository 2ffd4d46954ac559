# shellcheck shell=bash
# A small runner for shell tests. Source it, define functions named test_*, and call run_cases.

fail() {
  echo "$*" >&2
  exit 1
}

expect_eq() {
  [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

expect_in() {
  [[ $1 == *"$2"* ]] || fail "expected '$2' in '$1'"
}

# Runs each case under `set -e`, with $scratch an empty folder that has a space in its path, and
# writes Bazel's XML report.
run_cases() {
  local name verdict report='' status=0
  for name in $(compgen -A function test_); do
    scratch="$TEST_TMPDIR/$name folder"
    mkdir "$scratch"
    # As the condition of an `if`, the subshell would ignore `set -e`.
    (set -e && "$name")
    verdict=$?
    report+="<testcase name=\"$name\">"
    if ((verdict != 0)); then
      echo "FAILED: $name" >&2
      report+='<failure/>'
      status=1
    fi
    report+='</testcase>'
  done
  echo "<testsuites><testsuite name=\"$TEST_TARGET\">$report</testsuite></testsuites>" \
    >"$XML_OUTPUT_FILE"
  return $status
}
