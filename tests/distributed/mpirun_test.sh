#!/usr/bin/env bash
# Usage: mpirun_test.sh MPIRUN
# shellcheck source=tests/tools/cases.sh
source tests/tools/cases.sh

readonly launcher=$1 train=examples/train
export HOME=$TEST_TMPDIR

# ranks COUNT COMMAND...: the limit only turns a hang into a failure.
ranks() {
  env -u XML_OUTPUT_FILE -u TEST_PREMATURE_EXIT_FILE timeout 120 "$launcher" -n "$@" 2>&1
}

losses() {
  awk '$1 ~ /^[0-9]+$/ { print $1, $2 }'
}

# expect_failure HOW MESSAGE
expect_failure() {
  local output status=0
  output=$(ranks 2 tests/distributed/misbehave "$1") || status=$?
  ((status != 0 && status != 124)) || fail "$1 ended with status $status: $output"
  expect_in "$output" "$2"
}

test_collectives() {
  ranks 2 tests/distributed/ranks_test
  ranks 3 tests/distributed/ranks_test
}

test_ranks_train_as_one_process_does() {
  local count output
  $train 50 | losses >"$scratch/one"
  for count in 2 4; do
    output=$(ranks $count $train 50)
    expect_in "$output" 'same weights on all ranks: yes'
    losses <<<"$output" | paste - "$scratch/one" |
      awk '{ print } $1 != $3 || ($2 - $4)^2 > 1e-8 { bad = 1 } END { exit bad || NR != 2 }'
  done
}

test_disagreements_name_both_sides() {
  expect_failure shape 'rank 0 is at iso::all_reduce(f32[2], "sum", "world"), but rank 1 is at iso::all_reduce(f32[3]'
  expect_failure order 'but rank 1 is at iso::all_gather(f32[2]'
  expect_failure leave 'but rank 1 is at the end of the program'
}

test_a_stalled_rank_ends_the_job() {
  export ISOTRACE_COLLECTIVE_SECONDS=1
  expect_failure stall 'rank 0 has waited 1s'
  expect_failure stall-group 'rank 0 has waited 1s'
}

test_a_killed_job_ends_and_resumes() {
  local job status=0 resumed last
  ranks 2 $train 1000000 "$scratch/state" >"$scratch/log" &
  job=$!
  until grep -q '^ *50 ' "$scratch/log"; do kill -0 $job && sleep 0.05; done
  pkill -KILL --newest --full "^$train 1000000 $scratch/state"
  wait $job || status=$?
  ((status != 0 && status != 124)) || fail "the job ended with status $status"
  last=$(($(losses <"$scratch/log" | tail -n 1 | cut -d ' ' -f 1) + 150))
  resumed=$(ranks 2 $train $last "$scratch/state" | losses)
  [[ $resumed != '1 '* ]] || fail "it began again"
  expect_eq "$resumed" "$(ranks 2 $train $last | losses | tail -n "$(wc -l <<<"$resumed")")"
}

test_the_command_has_a_file_for_each_rank() {
  local rank
  for rank in 0 1; do
    echo "graph { x = full([1], $((rank + 1)), dtype=f32) y = iso::all_gather(x, group=\"pair\", size=2) return (y) }" \
      >"$scratch/$rank.txt"
  done
  ranks 2 cli/isotrace run "$scratch/{rank}.txt" --group pair=1,0 --output "$scratch/{rank}.npy"
  expect_eq "$(tail -c 8 "$scratch/1.npy" | od -An -f | xargs)" '2 1'
}

run_cases
