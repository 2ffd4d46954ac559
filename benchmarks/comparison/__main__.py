"""Checks that isotrace and its rivals give the same results, and times them in turns."""

import argparse
import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from comparison import measure, report
from comparison.inference.exported import our_archive, our_onnx
from comparison.process import ComparisonError, Process, installed
from comparison.suite import (
    OURS,
    RIVAL_MALLOC,
    ROOT,
    SUITES,
    Facts,
    Row,
    Started,
    Suite,
    load_suite,
)

OUR_PACKAGE = "benchmarks/comparison/ours"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks/compare", description=__doc__)
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("--onnx", action="store_true", help="in inference and zoo, we load the .onnx file too")
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--rows", metavar="A,B", help="only the rows and studies with one of these in their names")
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


def worker(python: str, engine: str) -> list[str]:
    return [python, "-P", "-m", "comparison.worker", engine]


def our_command(suite: Suite, name: str, build: bool) -> list[str]:
    if suite.python_side:
        # PyTorch allocates in this process too, so it gets what the rivals do.
        return ["env", *RIVAL_MALLOC, *worker(sys.executable, suite.python_side)]
    name = suite.program or name
    if build:
        command = [str(ROOT / "tools/bazel"), "build", f"//{OUR_PACKAGE}:{name}"]
        if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode != 0:
            raise ComparisonError("our side did not build")
    program = ROOT / "bazel-bin" / OUR_PACKAGE / name
    if not program.exists():
        raise ComparisonError(f"{program} is missing; run without --no-build")
    return [str(program)]


def rival_command(suite: Suite, name: str) -> list[str]:
    python = sys.executable
    if lists := suite.environments.get(name):
        python = str(installed(lists.name, lists / "conda.txt", lists / "pip.txt") / "bin/python")
    return ["env", *RIVAL_MALLOC, *worker(python, suite.rivals[name])]


def run_study(suite: Suite, name: str, ours: list[str], threads: int) -> Facts:
    progress(f"{name}: measuring")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(row: Row, engine: str = OURS) -> Started:
            command = ours if engine == OURS else rival_command(suite, engine)
            process = Process(engine, command, threads, folder / "log")
            stack.callback(process.close)
            return Started(process, *measure.Trial(suite, row, threads, folder).ask(process))

        return suite.studies[name](start)


def run_rows(
    suite: Suite, rows: Sequence[Row], ours: list[str], options: argparse.Namespace
) -> list[measure.Measurement]:
    reference = next(iter(suite.rivals))
    commands = {
        name: rival_command(suite, name)
        for name in (reference, *select(list(suite.rivals), options.rivals))
    }
    commands[OURS] = ours

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def launch(name: str) -> Process:
            process = Process(name, commands[name], options.threads, folder / f"{name}.log")
            stack.callback(process.close)
            return process

        processes = {name: launch(name) for name in commands}
        results = []
        for row in rows:
            timed = {*(row.rivals or suite.rivals), OURS}
            engines = [process for name, process in processes.items() if name in timed]
            if len(engines) == 1:
                progress(f"{row.name}: none of these rivals is timed on it")
                continue
            progress(f"{row.name}: preparing (a rival's first compile can take minutes)")
            trial = measure.Trial(suite, row, options.threads, folder)
            result = trial.prepare(list(dict.fromkeys([processes[reference], *engines])))
            progress(f"{row.name}: results agree; timing")
            measure.time_rounds(result, engines, options.rounds, suite)
            if row.headline and not options.quick and not suite.survey:
                trial.time_starts(result, launch)
                result.peak_mib = trial.peak_memory(launch(OURS))
            if options.memory:
                progress(f"{row.name}: watching memory")
                result.resident_mib = measure.watch_memory(engines[-1], options.memory)
            results.append(result)
        return sorted(results, key=measure.Measurement.speedup) if suite.survey else results


def main() -> None:
    options = parse_arguments()
    try:
        suite = load_suite(options.suite)
        if options.onnx:
            if suite.our_settings is not our_archive:
                raise ComparisonError("--onnx is for the suites inference and zoo")
            suite = dataclasses.replace(suite, our_settings=our_onnx)
        names = select([*(row.name for row in suite.rows), *suite.studies], options.rows)
        ours = our_command(suite, options.suite, build=not options.no_build)
        chosen = [row for row in suite.rows if row.name in names]
        results = run_rows(suite, chosen, ours, options) if chosen else []
        studies = {
            name: run_study(suite, name, ours, options.threads)
            for name in names
            if name in suite.studies
        }
    except ComparisonError as error:
        sys.exit(f"benchmarks/compare: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

    if options.json:
        about = {"processor": report.processor(), "threads": options.threads}
        rows = [report.as_json(row) for row in results]
        mean = report.geometric_mean(results)
        means = {"geometric_mean": mean, "geometric_means": report.means_by_precision(results)}
        figures = means | {"rows": rows, "studies": studies}
        print(json.dumps(about | figures, indent=2))
    else:
        print(f"{report.processor()}, {options.threads} threads, {options.rounds} rounds.")
        if results:
            print("Median ms for a call, and in brackets a rival's time over ours.\n")
            print(report.as_text(results))
        if studies:
            print(f"\n{report.studies_as_text(studies)}")


if __name__ == "__main__":
    main()
