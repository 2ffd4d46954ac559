"""The command line of tests/conformance/run."""

import argparse
import contextlib
import fnmatch
import importlib
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from opinfo import cache
from opinfo.cache import FORMS, MODULE, Catalog, Entry
from opinfo.compare import Tolerance, is_as_accurate, mismatch
from opinfo.report import BY_ACCURACY, Report
from opinfo.runner import DTYPES, Runner
from opinfo.split import Case, split

ROOT = Path(__file__).resolve().parents[3]
# The runner syncs what it writes, which on a disk takes longer than all the rest.
MEMORY = Path("/dev/shm")
PATHS = ("compiled", "reference")
# Their OpInfos expect PyTorch's gradient to differ from finite differences. They count as failures.
MISDIFFERENTIATED = ("as_strided_scatter",)
KINDS = (*FORMS, "gradient")
# PyTorch differentiates only the first result of these, and not the statistics after it.
WITH_STATISTICS = (
    "_batch_norm_with_update",
    "_native_batch_norm_legit",
    "native_batch_norm",
    "native_layer_norm",
    "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu",
)
MEASURED = "float32,float64,bfloat16,float16,int64,int32,uint8,bool,complex64"
# Export adds these to any graph. With Python's operators on sizes, they count as core.
CHECKS = ("aten._assert_", "aten.sym_constrain_")


def parse_arguments() -> argparse.Namespace:
    """Reads the command line."""

    def listed(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(
        prog="tests/conformance/run",
        description="Exports the samples of PyTorch's OpInfo database, runs them through isotrace "
        "and compares the results. Exports are cached. See docs/conformance.md.",
    )
    add = parser.add_argument
    add("--ops", type=listed, default=["*"], help="names or patterns: 'add,nn.*pool*,module.*'")
    add("--dtypes", type=listed, default=MEASURED, help="default: %(default)s")
    add("--forms", type=listed, default=KINDS, help="core (decomposed), plain, gradient")
    add("--paths", type=listed, default=PATHS, help="compiled, reference, or both")
    add("--quiet", action="store_true", help="leave out the ops that need no attention")
    add("--faults", type=int, default=3, metavar="N", help="show N faults of each op (default: 3)")
    add("--keep", type=Path, metavar="DIR", help="save the archive and inputs of each fault there")
    add("--no-build", action="store_true", help="use the runner as it was last built")
    arguments = parser.parse_args()
    for option, known in (("dtypes", DTYPES), ("forms", KINDS), ("paths", PATHS)):
        if not set(getattr(arguments, option)) <= set(known):
            parser.error(f"--{option} takes some of {','.join(known)}")
    return arguments


def from_pytorch(key: str, function: str, *arguments: str) -> Any:
    """The result of a function of export.py. A cached one saves importing PyTorch."""
    if not cache.path_of(key).exists():
        cache.store(key, getattr(importlib.import_module("opinfo.export"), function)(*arguments))
    return cache.load(key)


class Session:
    """Runs samples and reports on them."""

    def __init__(self, arguments: argparse.Namespace, catalog: Catalog, runner: Runner) -> None:
        self.arguments = arguments
        self.runner = runner
        self.core = {f"aten.{name}" for name in catalog.core}
        self.report = Report(quiet=arguments.quiet)

    def is_core(self, op: str) -> bool:
        """Whether a graph of only Core ATen ops may hold `op`."""
        on_numbers = op.startswith(("_operator.", "math.", "torch.sym_"))
        return op in self.core or on_numbers or op.startswith(CHECKS)

    def judge(self, name: str, dtype: str, case: Case, tolerance: Tolerance) -> tuple[str, str]:
        """The verdict on the first path that does not pass, and the reason."""
        self.runner.prepare(case.archive(), case.sample)
        note = ""
        for path in self.arguments.paths:
            kind, reason = self.runner.run(path)
            if kind != "ok":
                return kind, reason if kind == "unsupported" else f"{path}: {reason}"
            ours = self.runner.outputs()
            if problem := mismatch(name, case, ours, tolerance):
                if case.sample.differentiated and name in MISDIFFERENTIATED:
                    return "unsupported", f"{name}, whose gradient fails PyTorch's own check"
                narrow = dtype != "float64"
                wide = (
                    from_pytorch(f"{dtype}/wide/{name}", "in_float64", name, dtype)
                    if narrow
                    else {}
                )
                if not is_as_accurate(name, case, ours, wide.get(case.sample.index), tolerance):
                    return "wrong", f"{path}: {problem}"
                note = BY_ACCURACY
        return "pass", note

    def run(self, name: str, dtype: str) -> None:
        """Runs all the samples of an op in one dtype."""
        entry: Entry = from_pytorch(f"{dtype}/{name}", "export", name, dtype)
        tolerance = Tolerance.of(entry.overrides)
        forms = self.arguments.forms
        self.report.not_exported.update(form for form, _ in entry.refusals if form in forms)
        for export in (export for export in entry.exports if export.form in forms):
            for case in split(export, entry.samples):
                other = export.form == "core" and not all(map(self.is_core, case.ops))
                group = "module" if name.startswith(MODULE) else "other" if other else export.form
                self.count(name, dtype, group, case, tolerance)

    def run_gradients(self, name: str) -> None:
        """Differentiates the samples of an op that draw no random numbers."""
        entry, gradients = from_pytorch(f"gradient/{name}", "gradients", name)
        for export in entry.exports:
            for case in split(export, entry.samples):
                sample = gradients.get(case.sample.index)
                if sample and len({tuple(run) for run in case.results}) == 1:
                    sample = replace(sample, results=1) if name in WITH_STATISTICS else sample
                    pulled = replace(case, sample=sample, results=[sample.expected])
                    self.count(name, "float64", "gradient", pulled, Tolerance.through(name))

    def count(self, name: str, dtype: str, group: str, case: Case, tolerance: Tolerance) -> None:
        """Adds the verdict on one sample to the report."""
        verdict, reason = self.judge(name, dtype, case, tolerance)
        sample = case.sample
        text = f"#{sample.index} {sample.args} {sample.kwargs}".replace("'", "")
        self.report.add(dtype, group, verdict, text, reason)
        if self.arguments.keep and verdict not in ("pass", "unsupported"):
            self.runner.copy_to(self.arguments.keep / f"{name}-{dtype}-{group}-{sample.index}")


def main() -> int:
    """Gives 1 for a fault, a missing binding or, over all ops, too few passes."""
    arguments = parse_arguments()
    catalog: Catalog = from_pytorch("catalog", "catalog")
    # Modules are measured in float32.
    modules = {name: ["float32"] for name in from_pytorch("modules", "modules")}
    dtypes = catalog.dtypes | modules
    names = [n for n in sorted(dtypes) if any(fnmatch.fnmatch(n, p) for p in arguments.ops)]
    if not names:
        sys.exit(f"No OpInfo matches {','.join(arguments.ops)}")
    build = [str(ROOT / "tools/bazel"), "build", "//tests/conformance:runner"]
    if not arguments.no_build and subprocess.run(build, cwd=ROOT, check=False).returncode != 0:
        return 1

    program = ROOT / "bazel-bin/tests/conformance/runner"
    with (
        tempfile.TemporaryDirectory(dir=MEMORY if MEMORY.is_dir() else None) as folder,
        contextlib.closing(Runner(program, Path(folder))) as runner,
    ):
        session = Session(arguments, catalog, runner)
        for name in names:
            for dtype in arguments.dtypes:
                if dtype in dtypes[name] and set(arguments.forms) & set(FORMS):
                    session.run(name, dtype)
                if dtype == "float64" in dtypes[name] and "gradient" in arguments.forms:
                    session.run_gradients(name)
            session.report.end_op(name, arguments.faults)
        unbound = [name for name in catalog.core if runner.ask(f"bound {name}")[0] != "ok"]
        astray = [
            out
            for out, functional in from_pytorch("out_forms", "out_forms")
            if (wanted := runner.ask(f"bound {functional}"))[0] == "ok"
            and runner.ask(f"bound {out}") != wanted
        ]

    faultless = session.report.finish()
    print(
        f"{len(catalog.core) - len(unbound)} of {len(catalog.core)} core overloads are bound",
        *unbound,
        sep="\n  not ",
    )
    problems = [f"{name} lacks the binding of its functional form" for name in astray]
    problems += session.report.shortfalls() if len(names) == len(dtypes) else []
    print(*problems, sep="\n", end="\n" if problems else "")
    return 0 if faultless and not problems and not unbound else 1


if __name__ == "__main__":
    sys.exit(main())
