"""Runs the checks and prints those that fail."""

import argparse
import logging
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from . import advice, autocast, files, in_place, models, plain, random_views, scalars, sizes, vision
from .harness import Command, NotExportedError, check_case

ROOT = Path(__file__).parents[4]


def all_checks(seeds: range) -> Iterator[tuple[str, Callable[[Command], None]]]:
    """Each check with its name."""
    yield from files.checks()
    yield from advice.checks()
    groups = (models, sizes, scalars, in_place, autocast, plain, vision)
    cases = [*(case for group in groups for case in group.cases()), *map(random_views.case, seeds)]
    for case in cases:
        yield f"{case.name}/plain", partial(check_case, case, decompose=False)
        yield f"{case.name}/core", partial(check_case, case, decompose=True)


def main() -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(prog="tests/conformance/archives/run", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the checks to run, by name")
    parser.add_argument("--seeds", type=int, default=20, help="how many random programs")
    parser.add_argument("--command", type=Path, help="an isotrace to use, instead of building one")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the files")
    options = parser.parse_args()
    if options.command is None:
        subprocess.run([ROOT / "tools/bazel", "build", "//cli:isotrace"], cwd=ROOT, check=True)
    program = options.command or ROOT / "bazel-bin/cli/isotrace"

    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    counts = {"passed": 0, "failed": 0, "not exported": 0}
    with tempfile.TemporaryDirectory() as scratch:
        for name, check in all_checks(range(options.seeds)):
            if not re.search(options.only, name):
                continue
            folder = (options.keep or Path(scratch)) / name
            folder.mkdir(parents=True, exist_ok=True)
            try:
                check(Command(program, folder))
                counts["passed"] += 1
            except (AssertionError, NotExportedError) as error:
                verdict = "failed" if isinstance(error, AssertionError) else "not exported"
                counts[verdict] += 1
                print(f"{name}: {verdict}: {error}", flush=True)
    print(f"PyTorch {torch.__version__}:", ", ".join(f"{n} {what}" for what, n in counts.items()))
    return 1 if counts["failed"] or not counts["passed"] else 0


sys.exit(main())
