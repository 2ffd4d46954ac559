"""Measurements as JSON and as Markdown."""

import itertools
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from comparison.measure import Measurement
from comparison.suite import OURS, Facts


def processor() -> str:
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else "unknown processor"


def geometric_mean(rows: Sequence[Measurement]) -> float | None:
    """Of the headline rows' speedups over their best rivals."""
    speedups = [row.speedup() for row in rows if row.row.headline]
    return statistics.geometric_mean(speedups) if speedups else None


def means_by_precision(rows: Sequence[Measurement]) -> dict[str, float]:
    return {
        precision: statistics.geometric_mean(
            row.speedup() for row in rows if row.row.precision == precision
        )
        for precision in dict.fromkeys(row.row.precision for row in rows if row.row.precision)
    }


def _start_ms(row: Measurement) -> dict[str, float]:
    return {name: statistics.median(times) * 1e3 for name, times in row.start_seconds.items()}


def _memory_mib(row: Measurement) -> dict[str, float]:
    if row.peak_mib is None:
        return {}
    sizes = {n: int(str(row.facts[OURS][f"{n}_bytes"])) for n in ("weight", "arena", "live")}
    return {"peak": row.peak_mib} | {name: size / 2**20 for name, size in sizes.items()}


def as_json(row: Measurement) -> Facts:
    speedups = row.speedups()
    best = min(speedups, key=speedups.__getitem__)
    fields: Facts = {
        "name": row.row.name,
        "speedup": speedups[best],
        "best_rival": best,
        "speedup_range": [min(row.ratios(best)), max(row.ratios(best))],
        "speedup_over": speedups,
        "net_speedup_over": row.net_speedups(),
        "median_ms": {engine: row.median_ms(engine) for engine in row.seconds},
        "p99_ms": {engine: seconds * 1e3 for engine, seconds in row.p99_seconds.items()},
        "start_ms": _start_ms(row),
        "memory_mib": _memory_mib(row),
        "resident_mib": row.resident_mib,
        "largest_difference": row.difference,
        "error": row.error,
        "facts": row.facts,
    }
    return {name: value for name, value in fields.items() if value}


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def _table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def _times(rows: Sequence[Measurement]) -> str:
    rivals = list(dict.fromkeys(rival for row in rows for rival in row.speedups()))
    lines = [["row", OURS, *rivals, "speedup", "difference"]]
    for row in rows:
        speedups = row.speedups()
        cells = {r: f"{_number(row.median_ms(r))} ({_number(s)}x)" for r, s in speedups.items()}
        lines.append(
            [
                row.row.name,
                _number(row.median_ms(OURS)),
                *(cells.get(rival, "") for rival in rivals),
                f"{_number(row.speedup())}x",
                f"{row.difference[OURS]:.1e}",
            ]
        )
    return _table(lines)


def _starts(rows: Sequence[Measurement]) -> str:
    header = [f"{name} start, ms" for name in _start_ms(rows[0])]
    header += [f"{name}, MiB" for name in _memory_mib(rows[0])]
    lines = [
        [row.row.name, *map(_number, [*_start_ms(row).values(), *_memory_mib(row).values()])]
        for row in rows
    ]
    return _table([["row", *header], *lines])


def _notes(row: Measurement) -> Iterator[str]:
    for rival, speedup in row.net_speedups().items():
        yield f"{_number(speedup)}x of {rival} with the time of its empty model's call taken off"
    if p99 := row.p99_seconds:
        yield "means above; p99 ms " + ", ".join(f"{n} {_number(s * 1e3)}" for n, s in p99.items())
    if row.error:
        yield "error against f32: " + ", ".join(f"{n} {e:.2%}" for n, e in row.error.items())
    if row.resident_mib:
        yield f"resident MiB {' '.join(map(str, row.resident_mib))}"


def as_text(rows: Sequence[Measurement]) -> str:
    notes = [f"{row.row.name}: {note}" for row in rows for note in _notes(row)]
    if mean := geometric_mean(rows):
        names = [row.row.name for row in rows if row.row.headline]
        over = f"all {len(rows)} rows" if len(names) == len(rows) else ", ".join(names)
        notes.append(f"Geometric mean: {_number(mean)}x over {over}")
    for precision, mean in means_by_precision(rows).items():
        notes.append(f"Geometric mean in {precision}: {_number(mean)}x")
    started = [row for row in rows if row.start_seconds]
    parts = [_times(rows), "\n".join(notes), _starts(started) if started else ""]
    return "\n\n".join(filter(None, parts))


def studies_as_text(studies: Mapping[str, Facts]) -> str:
    """A table for each kind."""
    tables = []
    for _, group in itertools.groupby(studies, lambda name: name.partition("/")[0]):
        names = list(group)
        lines = [
            [
                name,
                *(f"{v:.4g}" if isinstance(v, float) else str(v) for v in studies[name].values()),
            ]
            for name in names
        ]
        tables.append(_table([["study", *studies[names[0]]], *lines]))
    return "\n\n".join(tables)
