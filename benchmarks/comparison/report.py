"""Measurements as JSON and as a Markdown table."""

import re
from collections.abc import Sequence
from pathlib import Path

from comparison.measure import Measurement
from comparison.suite import OURS, Facts


def processor() -> str:
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else "unknown processor"


def as_json(row: Measurement) -> Facts:
    speedups = row.speedups()
    best = min(speedups, key=speedups.__getitem__)
    fields: Facts = {
        "name": row.name,
        "speedup": speedups[best],
        "best_rival": best,
        "speedup_range": [min(row.ratios(best)), max(row.ratios(best))],
        "speedup_over": speedups,
        "median_ms": {engine: row.median_ms(engine) for engine in row.seconds},
        "largest_difference": row.difference,
        "facts": {engine: facts for engine, facts in row.facts.items() if facts},
    }
    return fields | ({"resident_mib": row.resident_mib} if row.resident_mib else {})


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def as_table(rows: Sequence[Measurement]) -> str:
    rivals = list(rows[0].speedups())
    lines = [["row", OURS, *rivals, "speedup", "difference"]]
    for row in rows:
        speedups = row.speedups()
        lines.append(
            [
                row.name,
                _number(row.median_ms(OURS)),
                *(f"{_number(row.median_ms(r))} ({_number(speedups[r])}x)" for r in rivals),
                f"{_number(min(speedups.values()))}x",
                f"{row.difference[OURS]:.1e}",
            ]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    text = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
    text += [
        f"{row.name}: resident MiB {' '.join(map(str, row.resident_mib))}"
        for row in rows
        if row.resident_mib
    ]
    return "\n".join(text)
