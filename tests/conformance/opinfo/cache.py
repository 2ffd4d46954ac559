"""What is kept of PyTorch's work, so that a later run needs neither exporting nor PyTorch."""

import gzip
import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# "core" is the graph after run_decompositions(), and "plain" the one before it.
FORMS = ("core", "plain")
# What the names of PyTorch's module database start with.
MODULE = "module."


@dataclass(frozen=True)
class Array:
    """A dense tensor. `dtype` is PyTorch's name for it, or "number" for a Python scalar."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes

    def as_real(self) -> "Array":
        """A complex tensor as isotrace holds it: with its two parts as a last dimension."""
        if not self.dtype.startswith("complex"):
            return self
        bits = int(self.dtype.removeprefix("complex"))
        return Array(f"float{bits // 2}", (*self.shape, 2), self.data)


Outputs = list[Array | None]


@dataclass
class Sample:
    """One call of an op, with the results of eager PyTorch."""

    index: int
    # Each tensor among these is replaced by its dtype and shape.
    args: list[Any]
    kwargs: dict[str, Any]
    inputs: list[Array]
    expected: Outputs
    # For a gradient: of which inputs, and through how many results. `expected` then holds it.
    differentiated: tuple[int, ...] = ()
    results: int = 0


@dataclass
class Export:
    """A .pt2 archive that calls the op on several samples, with inputs and outputs in order."""

    form: str
    samples: list[int]
    archive: bytes
    # For each sample, what PyTorch computes from this graph: once, or with many seeds if it draws.
    results: list[list[Outputs]]


@dataclass(frozen=True)
class Override:
    """A tolerance that an OpInfo asks for in one of PyTorch's test suites."""

    suite: str | None
    test: str | None
    atol: float
    rtol: float


@dataclass
class Entry:
    """All the samples of one op in one dtype."""

    count: int = 0
    samples: dict[int, Sample] = field(default_factory=dict)
    exports: list[Export] = field(default_factory=list)
    overrides: list[Override] = field(default_factory=list)
    # Why PyTorch gave no graph, by form and sample.
    refusals: dict[tuple[str, int], str] = field(default_factory=dict)


@dataclass
class Catalog:
    """The dtypes that each op of the database has on the CPU, and the Core ATen overloads."""

    dtypes: dict[str, list[str]]
    core: list[str]


def path_of(name: str) -> Path:
    """The file that holds the object of that name."""
    return Path(os.environ["CONFORMANCE_CACHE"]) / f"{name}.pickle.gz"


def load(name: str) -> Any:
    """What `store` kept."""
    return pickle.loads(gzip.decompress(path_of(name).read_bytes()))


def store(name: str, value: object) -> None:
    """Keeps `value`, whole or not at all."""
    path = path_of(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(gzip.compress(pickle.dumps(value), compresslevel=1))
    partial.replace(path)
