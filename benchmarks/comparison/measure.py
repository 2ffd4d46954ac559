"""Checks that the engines agree on a row, and times them in interleaved rounds."""

import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from comparison.process import ComparisonError, Process
from comparison.suite import OURS, Array, Facts, Row

# Long enough for dozens of calls of most rows, short enough that all engines of a round meet the
# same machine.
ROUND_SECONDS = 0.08
MEMORY_SAMPLES = 10


@dataclass
class Measurement:
    """All that is known of one row. The dictionaries are keyed by engine."""

    name: str
    facts: dict[str, Facts]
    difference: dict[str, float]
    seconds: dict[str, list[float]] = field(default_factory=dict)
    resident_mib: list[float] = field(default_factory=list)

    def median_ms(self, engine: str) -> float:
        return statistics.median(self.seconds[engine]) * 1e3

    def ratios(self, rival: str) -> list[float]:
        """The rival's time over ours, in each round."""
        return [a / b for a, b in zip(self.seconds[rival], self.seconds[OURS], strict=True)]

    def speedups(self) -> dict[str, float]:
        return {name: statistics.median(self.ratios(name)) for name in self.seconds if name != OURS}


def largest_difference(result: Array, expected: Array) -> float:
    """NaN or infinity if either holds one, or if they differ in shape or dtype."""
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        return float("inf")
    return float(np.abs(result.astype(np.float64) - expected.astype(np.float64)).max())


def prepare(row: Row, engines: Sequence[Process], folder: Path, tolerance: float) -> Measurement:
    """Has every engine compute the row, and compares each result with the first engine's."""
    tensors = folder / "tensors.safetensors"
    save_file(row.make_tensors(np.random.default_rng(0)), tensors)
    settings = row.make_settings()

    def ask(engine: Process) -> tuple[Facts, Array]:
        result = folder / f"{engine.name}.safetensors"
        facts = engine.ask(
            prepare=row.name, tensors=str(tensors), settings=settings, result=str(result)
        )
        return facts, load_file(result)["result"]

    # Rivals spend this time importing and compiling, mostly on one thread each.
    pool = ThreadPoolExecutor(len(engines))
    answers = dict(zip((engine.name for engine in engines), pool.map(ask, engines), strict=True))
    pool.shutdown()
    # Engines may have it mapped, so the next row must not write over it.
    tensors.unlink()

    reference = engines[0].name
    difference = {
        name: largest_difference(result, answers[reference][1])
        for name, (_, result) in answers.items()
        if name != reference
    }
    for name, value in difference.items():
        if not value <= tolerance:
            raise ComparisonError(
                f"{row.name}: {name} differs from {reference} by {value:.3g}, over {tolerance:g}"
            )
    return Measurement(row.name, {name: facts for name, (facts, _) in answers.items()}, difference)


def time_rounds(
    row: str, engines: Sequence[Process], rounds: int, equal_calls: bool
) -> dict[str, list[float]]:
    """Each engine's median time for a call, in each round."""
    warm = {engine.name: engine.median_seconds(row, 3) for engine in engines}
    if equal_calls:
        warm = dict.fromkeys(warm, min(warm.values()))
    # With three calls, the median is never the first, which finds the caches cold.
    calls = {name: max(3, round(ROUND_SECONDS / seconds)) for name, seconds in warm.items()}
    seconds: dict[str, list[float]] = {engine.name: [] for engine in engines}
    for turn in range(rounds):
        first = turn % len(engines)
        for engine in (*engines[first:], *engines[:first]):
            seconds[engine.name].append(engine.median_seconds(row, calls[engine.name]))
    return seconds


def watch_memory(row: str, engine: Process, calls: int) -> list[float]:
    """Resident MiB now, and after each tenth of the calls."""
    samples = [engine.resident_bytes()]
    for _ in range(MEMORY_SAMPLES):
        engine.median_seconds(row, -(-calls // MEMORY_SAMPLES))
        samples.append(engine.resident_bytes())
    return [round(size / 2**20, 1) for size in samples]
