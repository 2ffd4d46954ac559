"""What a suite defines. To add one, see "Comparison benchmarks" in docs/contributing.md."""

import importlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

SUITES = (
    "backend",
    "distributed",
    "generation",
    "inference",
    "ops",
    "precision",
    "programs",
    "tracing",
    "training",
    "zoo",
)
OURS = "isotrace"
ROOT = Path(__file__).parents[2]
# Rivals get a malloc that keeps freed memory, without which PyTorch faults its large tensors in
# anew on every call, and that asks for huge pages, as our arenas do. Our side has the defaults.
RIVAL_MALLOC = [
    f"MALLOC_MMAP_THRESHOLD_={2**25}",
    f"MALLOC_TRIM_THRESHOLD_={2**32}",
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
]

Array = NDArray[np.generic]
Arrays = dict[str, Array]
Facts = dict[str, object]


@dataclass(frozen=True)
class Row:
    """One line of the report. Every engine gets the same tensors, from one file."""

    # `model` or `model/variant`.
    name: str
    make_tensors: Callable[[np.random.Generator], Arrays]
    # Text that the engines need besides, such as a model's folder.
    make_settings: Callable[[], dict[str, str]] = dict
    # Whether the tolerance is in units of the result's largest magnitude.
    relative: bool = False
    # Whether it counts in the geometric mean, and has its start and its memory measured.
    headline: bool = False
    # Whether its calls differ in cost. They are then compared by their mean and their p99.
    varies: bool = False
    # The rivals that are timed on it, if not all are.
    rivals: Sequence[str] | None = None
    # In place of the suite's.
    tolerance: float | None = None
    # For the rivals, if they are less exact by design.
    rival_tolerance: float | None = None
    # For rows that round by design. Each such precision gets a geometric mean of its own, and every
    # engine's error is listed.
    precision: str = ""


@dataclass(frozen=True)
class Task:
    """A row as an engine receives it."""

    name: str
    tensors: Arrays
    settings: Mapping[str, str]
    threads: int

    @property
    def model(self) -> str:
        return self.name.partition("/")[0]

    def lengths(self) -> Iterator[int] | None:
        """The sequence length of each call, if that varies."""
        lengths = self.tensors.get("lengths")
        return None if lengths is None else itertools.cycle(lengths.tolist())


@dataclass(frozen=True)
class Prepared:
    """An engine's answer to a task: what to compare, and what to time."""

    result: Array
    call: Callable[[], object]
    # Among them may be "start_seconds", the time from the model's file to its first result.
    facts: Facts = field(default_factory=dict)
    # Calls a model that does nothing, in the way that `call` does.
    empty_call: Callable[[], object] | None = None


Engine = Callable[[Task], Prepared]


class Measurable(Protocol):
    def seconds(self, calls: int) -> list[float]: ...
    def anonymous_mib(self) -> float: ...
    def resident_mib(self) -> float: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Started:
    """A new process that has prepared a row."""

    process: Measurable
    facts: Facts
    result: Array


class Start(Protocol):
    def __call__(self, row: Row, engine: str = OURS) -> Started: ...


# Measures something other than a row's time, and gives its figures by name.
Study = Callable[[Start], Facts]


@dataclass(frozen=True)
class Suite:
    """Rows and rivals."""

    rows: Sequence[Row]
    # Each rival as `module:function`, so that only its own process imports it. The first is the
    # reference for results.
    rivals: Mapping[str, str]
    # The largest absolute difference from the reference's result.
    tolerance: float
    # Whether calls change state, so that all engines must make equally many.
    stateful: bool = False
    # Further settings for our side, which cannot make files with PyTorch itself.
    our_settings: Callable[[Task], dict[str, str]] = lambda _: {}
    # For a rival with an environment of its own, the folder with its conda.txt and pip.txt.
    environments: Mapping[str, Path] = field(default_factory=dict)
    # Named `kind/subject`, and chosen as rows are.
    studies: Mapping[str, Study] = field(default_factory=dict)
    # Our side, in //benchmarks/comparison/ours, unless that has the suite's name.
    program: str | None = None
    # In place of that, our side in Python, named as a rival is. It runs on the wheel.
    python_side: str | None = None
    # A survey lists its worst rows first, and measures neither starts nor memory.
    survey: bool = False
    # Long enough for dozens of calls of most rows, short enough that all engines of a round meet
    # the same machine.
    round_seconds: float = 0.08


def load_suite(name: str) -> Suite:
    suite: Suite = importlib.import_module(f"comparison.{name}").SUITE
    return suite
