"""How copies of our side fare on the same cores, as a server's worker processes do."""

import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from comparison.suite import Facts, Measurable, Row, Start, Study

COPIES = (2, 4)
ROUNDS = 5
# Many of the scheduler's time slices.
ROUND_SECONDS = 0.5


def _slowest(copies: Sequence[Measurable], calls: int) -> float:
    """The mean, since a median would leave out the calls that lose their core."""
    with ThreadPoolExecutor(len(copies)) as pool:
        runs = [pool.submit(copy.seconds, calls) for copy in copies]
    return max(statistics.fmean(run.result()) for run in runs)


def _sharing(row: Row, start: Start) -> Facts:
    copies = [start(row).process for _ in range(max(COPIES))]
    calls = max(3, round(ROUND_SECONDS / statistics.median(copies[0].seconds(5))))
    rounds = [{n: _slowest(copies[:n], calls) for n in (1, *COPIES)} for _ in range(ROUNDS)]
    facts: Facts = {"alone, ms": statistics.median(times[1] for times in rounds) * 1e3}
    for n in COPIES:
        ratios = (times[n] / (n * times[1]) for times in rounds)
        facts[f"slowest of {n}, over {n} times that"] = statistics.median(ratios)
    return facts


def sharing_studies(rows: Sequence[Row]) -> dict[str, Study]:
    return {f"sharing/{row.name}": partial(_sharing, row) for row in rows}
