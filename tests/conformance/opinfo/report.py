"""Counts verdicts and prints them."""

import re
from collections import Counter, defaultdict

# "error" is a refusal of a valid call that does not say "unsupported".
VERDICTS = ("pass", "unsupported", "wrong", "error", "crash")
FAULTS = VERDICTS[2:]
# Decomposed graphs that hold only Core ATen ops, the other decomposed graphs, plain exports,
# those of modules, and the gradients of plain exports. Each has the least share that must pass.
GROUPS = {"core": 0.999, "other": 0, "plain": 0.99, "module": 0.99, "gradient": 0.98}
BY_ACCURACY = "differs from PyTorch, but is as close to its float64 result"


def _row(label: str, counts: Counter[str]) -> str:
    return f"{label:<58}" + "".join(f"{counts[verdict]:>12}" for verdict in VERDICTS)


def _heading(label: str) -> str:
    return f"{label:<58}" + "".join(f"{verdict:>12}" for verdict in VERDICTS)


class Report:
    """Prints a row for each op and group as it ends, and the totals at the end."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._totals: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._op: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._faults: list[str] = []
        self._gaps: Counter[str] = Counter()
        self._by_accuracy: Counter[str] = Counter()
        self.not_exported: Counter[str] = Counter()
        print(_heading("op"))

    def add(self, dtype: str, group: str, verdict: str, sample: str, reason: str) -> None:
        """Notes the verdict on a sample of the current op."""
        self._totals[group, dtype][verdict] += 1
        self._op[group][verdict] += 1
        if reason == BY_ACCURACY:
            self._by_accuracy[f"{group} {dtype}"] += 1
        elif verdict in FAULTS:
            self._faults.append(f"  {verdict}: {dtype} {group} {sample}: {reason}")
        elif verdict == "unsupported":
            self._gaps.update(set(re.findall(r"\d x ([^:]+):", reason)) or {reason})

    def end_op(self, name: str, most_faults: int) -> None:
        """Prints the op's rows, and the first of its faults."""
        for group in GROUPS:
            counts = self._op[group]
            matters = counts["pass"] < counts.total()
            if counts.total() and (matters or not self._quiet):
                print(_row(f"{name} ({group})", counts))
        for fault in self._faults[:most_faults]:
            print(fault)
        print(end="", flush=True)
        self._op.clear()
        self._faults.clear()

    def finish(self) -> bool:
        """Prints the totals, and says whether there is no fault."""
        print(f"\n{_heading('total')}{'passed':>12}")
        for group in GROUPS:
            for (each, dtype), counts in self._totals.items():
                if each == group:
                    share = counts["pass"] / counts.total()
                    print(f"{_row(f'{group} {dtype}', counts)}{share:>12.2%}")
        for kind, count in sorted(self._by_accuracy.items()):
            print(f"{kind}: each of {count} passes {BY_ACCURACY}")
        for gap, count in sorted(self._gaps.items()):
            print(f"refused in {count} samples: {gap}")
        for form, count in sorted(self.not_exported.items()):
            print(f"PyTorch gave no {form} graph for {count} samples")
        return not any(counts[fault] for counts in self._totals.values() for fault in FAULTS)

    def shortfalls(self) -> list[str]:
        """The groups and dtypes in which too few samples pass."""
        return [
            f"Fewer than {GROUPS[group]:.1%} of the {group} samples pass in {dtype}"
            for (group, dtype), counts in self._totals.items()
            if counts["pass"] < GROUPS[group] * counts.total()
        ]
