"""Checks that the engines agree on a row, and times them in interleaved rounds."""

import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from comparison.process import ComparisonError, Process
from comparison.suite import OURS, Array, Facts, Row, Suite, Task

# Enough, over the default number of rounds, for a 99th percentile.
VARYING_CALLS = 40
START_ROUNDS = 3
MEMORY_SAMPLES = 10

Seconds = dict[str, list[float]]


@dataclass
class Measurement:
    """All that is known of one row. The dictionaries are keyed by engine."""

    row: Row
    facts: dict[str, Facts]
    difference: dict[str, float]
    # The norm of the difference, over that of the reference's result.
    error: dict[str, float] = field(default_factory=dict)
    # One for each round.
    seconds: Seconds = field(default_factory=dict)
    empty_seconds: Seconds = field(default_factory=dict)
    start_seconds: Seconds = field(default_factory=dict)
    p99_seconds: dict[str, float] = field(default_factory=dict)
    peak_mib: float | None = None
    resident_mib: list[float] = field(default_factory=list)

    def offers(self, engine: Process, what: str) -> bool:
        offers = self.facts[engine.name]["offers"]
        return isinstance(offers, list) and what in offers

    def median_ms(self, engine: str) -> float:
        return statistics.median(self.seconds[engine]) * 1e3

    def ratios(self, rival: str) -> list[float]:
        """The rival's time over ours, in each round."""
        return [a / b for a, b in zip(self.seconds[rival], self.seconds[OURS], strict=True)]

    def speedups(self) -> dict[str, float]:
        return {name: statistics.median(self.ratios(name)) for name in self.seconds if name != OURS}

    def speedup(self) -> float:
        """Over the best rival."""
        return min(self.speedups().values())

    def net_speedups(self) -> dict[str, float]:
        """With the cost of an empty call taken off the rival's time, and not off ours."""
        return {
            name: statistics.median(
                (whole - empty) / ours
                for whole, empty, ours in zip(
                    self.seconds[name], empties, self.seconds[OURS], strict=True
                )
            )
            for name, empties in self.empty_seconds.items()
        }


def largest_difference(result: Array, expected: Array, relative: bool) -> float:
    """NaN or infinity if either holds one, or if they differ in shape or dtype.

    Integers have no relative error: they are equal or not.
    """
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        return float("inf")
    if relative and expected.dtype.kind in "biu":
        return 0.0 if np.array_equal(result, expected) else float("inf")
    wide = expected.astype(np.float64)
    scale = float(np.abs(wide).max()) if relative else 1.0
    return float(np.abs(result.astype(np.float64) - wide).max()) / scale


def relative_error(result: Array, expected: Array) -> float:
    wide = expected.astype(np.float64)
    return float(np.linalg.norm(result.astype(np.float64) - wide) / np.linalg.norm(wide))


class Trial:
    """A row's tensors and settings, as the engines are given them."""

    def __init__(self, suite: Suite, row: Row, threads: int, folder: Path) -> None:
        self._row = row
        self._tolerance = suite.tolerance if row.tolerance is None else row.tolerance
        self._folder = folder
        tensors = row.make_tensors(np.random.default_rng(0))
        self._settings = row.make_settings()
        self._ours = suite.our_settings(Task(row.name, tensors, self._settings, threads))
        self._tensors = folder / "tensors.safetensors"
        # Engines may still have the last row's mapped.
        self._tensors.unlink(missing_ok=True)
        save_file(tensors, self._tensors)

    def ask(self, engine: Process) -> tuple[Facts, Array]:
        result = self._folder / f"{engine.name}.safetensors"
        facts = engine.ask(
            prepare=self._row.name,
            tensors=str(self._tensors),
            settings=self._settings | (self._ours if engine.name == OURS else {}),
            result=str(result),
        )
        return facts, load_file(result)["result"]

    def prepare(self, engines: Sequence[Process]) -> Measurement:
        """Has every engine compute the row, and compares each result with the first engine's."""
        # Rivals spend this time importing and compiling, mostly on one thread each.
        pool = ThreadPoolExecutor(len(engines))
        answers = dict(zip((e.name for e in engines), pool.map(self.ask, engines), strict=True))
        pool.shutdown()
        reference = engines[0].name
        difference = {
            name: largest_difference(result, answers[reference][1], self._row.relative)
            for name, (_, result) in answers.items()
            if name != reference
        }
        for name, value in difference.items():
            tolerance = (name != OURS and self._row.rival_tolerance) or self._tolerance
            if not value <= tolerance:
                raise ComparisonError(
                    f"{self._row.name}: {name} differs from {reference} by {value:.3g}, "
                    f"over {tolerance:g}"
                )
        facts = {name: facts for name, (facts, _) in answers.items()}
        error = {
            name: relative_error(answers[name][1], answers[reference][1])
            for name in (difference if self._row.precision else ())
        }
        return Measurement(self._row, facts, difference, error)

    def time_starts(self, result: Measurement, launch: Callable[[str], Process]) -> None:
        """From the model's file, in the page cache, to its first result in a new process."""
        names = [name for name, facts in result.facts.items() if "start_seconds" in facts]
        for name in names * START_ROUNDS:
            fresh = launch(name)
            seconds = float(str(self.ask(fresh)[0]["start_seconds"]))
            result.start_seconds.setdefault(name, []).append(seconds)
            fresh.close()

    def peak_memory(self, fresh: Process) -> float:
        """The most MiB, mapped files aside, of a new process that loads the model and runs it."""
        peak = 0.0
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(lambda: (self.ask(fresh), fresh.seconds(3)))
            while not work.done():
                peak = max(peak, fresh.anonymous_mib())
                time.sleep(0.0005)
            work.result()
        peak = max(peak, fresh.anonymous_mib())
        fresh.close()
        return peak


def time_rounds(result: Measurement, engines: Sequence[Process], rounds: int, suite: Suite) -> None:
    """Notes each engine's median time for a call in each round, or its mean if calls vary."""
    varies = result.row.varies
    warm = {engine.name: statistics.median(engine.seconds(3)) for engine in engines}
    if suite.stateful:
        warm = dict.fromkeys(warm, min(warm.values()))
    # With three calls, the median is never the first, which finds the caches cold.
    calls = {name: max(3, round(suite.round_seconds / seconds)) for name, seconds in warm.items()}
    result.seconds = {engine.name: [] for engine in engines}
    every_call: Seconds = {engine.name: [] for engine in engines}
    for turn in range(rounds):
        first = turn % len(engines)
        for engine in (*engines[first:], *engines[:first]):
            name = engine.name
            times = engine.seconds(VARYING_CALLS if varies else calls[name])
            result.seconds[name].append((statistics.mean if varies else statistics.median)(times))
            every_call[name] += times
            if result.offers(engine, "empty_call"):
                empty = statistics.median(engine.seconds(calls[name], "empty_call"))
                result.empty_seconds.setdefault(name, []).append(empty)
    if varies:
        result.p99_seconds = {n: float(np.percentile(t, 99)) for n, t in every_call.items()}


def watch_memory(engine: Process, calls: int) -> list[float]:
    """Resident MiB now, and after each tenth of the calls."""
    samples = [engine.anonymous_mib()]
    for _ in range(MEMORY_SAMPLES):
        engine.seconds(-(-calls // MEMORY_SAMPLES))
        samples.append(engine.anonymous_mib())
    return [round(size, 1) for size in samples]
