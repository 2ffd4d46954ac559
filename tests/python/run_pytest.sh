#!/usr/bin/env bash
# Usage: run_pytest.sh PYTHON WHEEL [PYTEST_ARGUMENT...]
set -euo pipefail

"$1" -m zipfile -e "$2" "$TEST_TMPDIR/site"
export PYTHONPATH=$TEST_TMPDIR/site
exec "$1" -m pytest -q -p no:cacheprovider "--basetemp=$TEST_TMPDIR/scratch" \
  "--junitxml=$XML_OUTPUT_FILE" tests/python/*_test.py "${@:3}"
