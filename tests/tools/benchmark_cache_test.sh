#!/usr/bin/env bash
# The cache in which the workers of benchmarks/compare keep converted models.
# shellcheck source=tests/tools/cases.sh
source tests/tools/cases.sh

# worker NAME LAST_STEP: prints the file's content. If it makes the file, it writes its name there.
worker() {
  COMPARE_CACHE=$scratch/cache PYTHONPATH=benchmarks/comparison python3 -B - "$scratch" "$1" <<END
import pathlib, sys, time
from cache import made_once

def make(path):
    with pathlib.Path(sys.argv[1], "makers").open("a") as makers:
        print(sys.argv[2], file=makers)
    with path.open("x") as file:
        file.write(sys.argv[2])
    $2

print(made_once("models", "key", "model", make).read_text())
END
}

test_of_two_workers_on_an_empty_cache_one_makes_the_file() {
  worker first 'time.sleep(1)' >"$scratch/first" &
  worker second 'time.sleep(1)' >"$scratch/second"
  wait $!
  expect_eq "$(<"$scratch/first")" "$(<"$scratch/makers")"
  expect_eq "$(<"$scratch/second")" "$(<"$scratch/makers")"
}

test_a_failed_worker_leaves_nothing_in_the_way() {
  if worker first 'sys.exit(1)'; then fail "the worker did not fail"; fi
  expect_eq "$(worker second pass)" second
  expect_eq "$(worker third pass)" second
}

if ! command -v python3 >/dev/null; then
  echo "Skipped, since there is no python3."
  exit
fi
run_cases
