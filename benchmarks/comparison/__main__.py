"""Checks that isotrace and its rivals give the same results, and times them in turns."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from comparison import measure, report
from comparison.process import ComparisonError, Process
from comparison.suite import OURS, SUITES, Suite, load_suite

ROOT = Path(__file__).parents[2]
OUR_PACKAGE = "benchmarks/comparison/ours"
# Rivals get a malloc that keeps freed memory, without which PyTorch faults its large tensors in
# anew on every call. Our side runs with the defaults.
RIVAL_COMMAND = [
    *("env", f"MALLOC_MMAP_THRESHOLD_={2**25}", f"MALLOC_TRIM_THRESHOLD_={2**32}"),
    *(sys.executable, "-P", "-m", "comparison.worker"),
]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks/compare", description=__doc__)
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--rows", metavar="A,B", help="only the rows whose names contain one of these")
    add("--rivals", metavar="A,B", help="only these rivals, and the one that checks results")
    add("--threads", type=positive, default=os.process_cpu_count(), help="default: all cores")
    add("--rounds", type=positive, default=11, help="default: %(default)s")
    add("--memory", type=positive, metavar="CALLS", help="watch our memory over this many calls")
    add("--quick", action="store_true", help="leave out the time to start, and peak memory")
    add("--no-build", action="store_true", help="use our side as it was last built")
    return parser.parse_args()


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def select(names: Sequence[str], wanted: str | None) -> list[str]:
    parts = (wanted or "").split(",")
    for part in parts:
        if not any(part in name for name in names):
            raise ComparisonError(f"'{part}' matches none of: {', '.join(names)}")
    return [name for name in names if any(part in name for part in parts)]


def our_program(suite_name: str, build: bool) -> Path:
    if build:
        command = [str(ROOT / "tools/bazel"), "build", f"//{OUR_PACKAGE}:{suite_name}"]
        if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode != 0:
            raise ComparisonError("our side did not build")
    program = ROOT / "bazel-bin" / OUR_PACKAGE / suite_name
    if not program.exists():
        raise ComparisonError(f"{program} is missing; run without --no-build")
    return program


def run(suite: Suite, options: argparse.Namespace) -> list[measure.Measurement]:
    row_names = select([row.name for row in suite.rows], options.rows)
    reference = next(iter(suite.rivals))
    commands = {
        name: [*RIVAL_COMMAND, suite.rivals[name]]
        for name in (reference, *select(list(suite.rivals), options.rivals))
    }
    commands[OURS] = [str(our_program(options.suite, build=not options.no_build))]

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def launch(name: str) -> Process:
            process = Process(name, commands[name], options.threads, folder / f"{name}.log")
            stack.callback(process.close)
            return process

        engines = [launch(name) for name in commands]
        results = []
        for row in suite.rows:
            if row.name not in row_names:
                continue
            progress(f"{row.name}: preparing (a rival's first compile can take minutes)")
            trial = measure.Trial(suite, row, options.threads, folder)
            result = trial.prepare(engines)
            progress(f"{row.name}: results agree; timing")
            measure.time_rounds(result, engines, options.rounds, suite.stateful)
            if row.headline and not options.quick:
                trial.time_starts(result, launch)
                result.peak_mib = trial.peak_memory(launch(OURS))
            if options.memory:
                progress(f"{row.name}: watching memory")
                result.resident_mib = measure.watch_memory(engines[-1], options.memory)
            results.append(result)
        return results


def main() -> None:
    options = parse_arguments()
    try:
        results = run(load_suite(options.suite), options)
    except ComparisonError as error:
        sys.exit(f"benchmarks/compare: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

    if options.json:
        about = {"processor": report.processor(), "threads": options.threads}
        rows = [report.as_json(row) for row in results]
        mean = report.geometric_mean(results)
        print(json.dumps(about | {"geometric_mean": mean, "rows": rows}, indent=2))
    else:
        print(f"{report.processor()}, {options.threads} threads, f32, {options.rounds} rounds.")
        print("Median ms for a call, and in brackets a rival's time over ours.\n")
        print(report.as_text(results))


if __name__ == "__main__":
    main()
