#!/usr/bin/env bash
# Tests the count that CI ends with.
source tests/tools/cases.sh

# count XML...: the count for a run with these reports.
count() {
  local xml path
  : >"$scratch/events"
  for xml in "$@"; do
    path=$(mktemp -p "$scratch")
    echo "$xml" >"$path"
    echo "{\"testActionOutput\":[{\"name\":\"test.xml\",\"uri\":\"file://${path// /%20}\"}]}" \
      >>"$scratch/events"
  done
  .ci/count_tests "$scratch/events"
}

test_counts_cases_over_all_reports() {
  expect_eq "$(count '<testcase name="a"/><testcase name="b"/>' '<testcase name="c"/>')" '3 0 0'
}

test_a_case_fails_once() {
  expect_eq "$(count '<testcase name="a"><failure message="x"/><failure/></testcase>')" '0 1 0'
}

test_a_crash_fails() {
  expect_eq "$(count '<testcase name="a"><error message="exited with 139"></error>')" '0 1 0'
}

test_skipped_and_disabled_cases_do_not_pass() {
  expect_eq "$(count '<testcase name="a"><skipped/>' '<testcase status="notrun"/>')" '0 0 2'
}

test_tags_in_a_log_are_text() {
  expect_eq "$(count '<testcase name="a"/><![CDATA[<error x> <testcase y>]]>')" '1 0 0'
}

test_no_reports_is_no_cases() {
  expect_eq "$(count)" '0 0 0'
}

run_cases
