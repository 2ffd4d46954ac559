"""Data-parallel training: two ranks of one thread against one, and against PyTorch's on Gloo.

Each rank has a whole batch of the training suite's. Ranks cannot be paused between rounds as other
engines are, so every round starts new processes.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from comparison import training
from comparison.process import ComparisonError, installed
from comparison.suite import OURS, RIVAL_MALLOC, ROOT, Array, Facts, Row, Start, Suite

ROUNDS, CALLS = 5, 150
ENGINES = {
    OURS: [str(ROOT / "bazel-bin/benchmarks/comparison/ours/training")],
    "eager": [
        "env",
        *RIVAL_MALLOC,
        sys.executable,
        "-Pm",
        "comparison.worker",
        "training.pytorch:eager",
    ],
    "compile": [
        "env",
        *RIVAL_MALLOC,
        sys.executable,
        "-Pm",
        "comparison.worker",
        "training.pytorch:compiled",
    ],
}


def _run(engine: str, ranks: int, row: Row, folder: Path) -> tuple[float, Array]:
    """The mean seconds of a step on rank 0, and its losses. mpirun starts PyTorch's ranks too."""
    mpirun = installed("openmpi", ROOT / "tools/openmpi.txt") / "bin/mpirun"
    command = [
        str(mpirun),
        "--allow-run-as-root",
        "--map-by",
        ":OVERSUBSCRIBE",
        "--bind-to",
        "none",
        "--prtemca",
        "plm_ssh_agent",
        "false",
    ]
    (folder / "store").unlink(missing_ok=True)
    for rank, cpu in enumerate(sorted(os.sched_getaffinity(0))[:ranks]):
        settings = row.make_settings() | {
            "rank": str(rank),
            "ranks": str(ranks),
            "store": str(folder / "store"),
        }
        requests = [
            {
                "prepare": row.name,
                "tensors": str(folder / "tensors"),
                "settings": settings,
                "result": str(folder / f"result{rank}"),
            },
            {"time": "call", "calls": CALLS},
        ]
        (folder / f"in{rank}").write_text(
            "".join(f"{json.dumps(request)}\n" for request in requests)
        )
        script = f'OMP_NUM_THREADS=1 exec taskset -c {cpu} "$@" 1 <"$0/in{rank}" >"$0/out{rank}"'
        command += [
            *([":"] if rank else []),
            "-n",
            "1",
            "sh",
            "-c",
            script,
            str(folder),
            *ENGINES[engine],
        ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ComparisonError(f"{engine} on {ranks} ranks failed:\n{done.stderr[-2000:]}")
    seconds = json.loads((folder / "out0").read_text().splitlines()[-1])["seconds"]
    return statistics.mean(seconds), load_file(folder / "result0")["result"]


def scaling(row: Row, _: Start) -> Facts:
    if len(os.sched_getaffinity(0)) < 2:
        raise ComparisonError("two ranks need two cores")
    runs = [(OURS, 1), (OURS, 2), ("eager", 2), ("compile", 2)]
    seconds: dict[tuple[str, int], list[float]] = {run: [] for run in runs}
    with tempfile.TemporaryDirectory() as folder:
        save_file(row.make_tensors(np.random.default_rng(0)), Path(folder) / "tensors")
        for _round in range(ROUNDS):
            losses = []
            for run in runs:
                step, result = _run(*run, row, Path(folder))
                seconds[run].append(step)
                losses.append(result)
            if not all(
                np.abs(np.subtract(theirs, losses[1])).max() <= SUITE.tolerance
                for theirs in losses[2:]
            ):
                raise ComparisonError(f"{row.name}: the losses on two ranks differ from PyTorch's")

    def over_ours(run: tuple[str, int]) -> float:
        return statistics.median(a / b for a, b in zip(seconds[run], seconds[OURS, 2], strict=True))

    times_ms: dict[str, object] = {
        f"{engine} x{ranks} ms": 1e3 * statistics.median(times)
        for (engine, ranks), times in seconds.items()
    }
    return times_ms | {
        "efficiency": over_ours((OURS, 1)),
        "speedup": min(over_ours(("eager", 2)), over_ours(("compile", 2))),
    }


SUITE = Suite(
    rows=[],
    rivals={},
    tolerance=training.SUITE.tolerance,
    program="training",
    studies={f"scaling/{row.name}": partial(scaling, row) for row in training.ROWS},
)
