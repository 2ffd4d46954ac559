"""Exports whole models with PyTorch, runs them with the isotrace command and compares."""

import argparse
import subprocess
import sys
import warnings
from pathlib import Path

import torch
import transformers

from zoo import hugging_face, image_models, layers, quantized
from zoo.backend import backend_errors, is_one_graph
from zoo.compare import Mismatch, worst_error
from zoo.export import exported

ROOT = Path(__file__).resolve().parents[3]
RECIPES = hugging_face.RECIPES | image_models.RECIPES | layers.RECIPES | quantized.RECIPES
TOLERANCE = 1e-4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/models/run", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="default: all of them")
    parser.add_argument("--list", action="store_true", help="print the models' names")
    parser.add_argument("--backend", action="store_true", help="through torch.compile instead")
    parser.add_argument("--export-only", action="store_true", help="print each model's folder")
    parser.add_argument("--fresh", action="store_true", help="export again, whatever is cached")
    parser.add_argument("--command", type=Path, help="an isotrace command; default: build it")
    parser.add_argument("--kernels", metavar="LIST", help="as for the isotrace command")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in RECIPES]:
        parser.error(f"no model is named {', '.join(unknown)}; see --list")
    return arguments


def build_command() -> Path:
    subprocess.run([ROOT / "tools/bazel", "build", "//cli:isotrace"], cwd=ROOT, check=True)
    return ROOT / "bazel-bin/cli/isotrace"


def check(name: str, command: Path | None, fresh: bool, options: list[str]) -> bool:
    """Prints one row of the table. With no command, it only exports."""
    try:
        folder = exported(name, RECIPES[name], fresh)
    except Exception as error:
        print(f"{name:28} PyTorch could not export it: {error!r}", flush=True)
        return False
    if command is None:
        print(f"{name:28} {folder}", flush=True)
        return True
    cells, faults = [], []
    for archive in sorted(folder.glob("*.pt2"), reverse=True):
        form = archive.stem
        try:
            worst = worst_error(command, archive, options)
            cells.append(f"{form} {worst:.1e}")
            if worst > TOLERANCE:
                faults.append(f"  {form}: the error exceeds {TOLERANCE:.0e}")
        except Mismatch as mismatch:
            cells.append(f"{form} failed ")
            faults.append(f"  {form}: {mismatch}")
    print(f"{name:28} {'  '.join(cells)}", *faults, sep="\n", flush=True)
    return not faults


def check_backend(name: str) -> bool:
    torch.manual_seed(0)
    try:
        model = RECIPES[name]()
        try:
            errors = backend_errors(name, model, fullgraph=True)
        except torch._dynamo.exc.TorchDynamoException:
            if is_one_graph(model):
                raise
            print(f"{name:28} Dynamo cannot trace it whole, so it runs with graph breaks")
            errors = backend_errors(name, model, fullgraph=False)
    except Exception as error:
        print(f"{name:28} failed: {type(error).__name__}: {str(error)[:600]}", flush=True)
        return False
    passed = max(errors.values()) <= TOLERANCE
    cells = [f"{what} {error:.1e}" for what, error in errors.items()]
    print(f"{name:28}", *cells, "" if passed else f"exceeds {TOLERANCE:.0e}", sep="  ", flush=True)
    return passed


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        print(*RECIPES, sep="\n")
        return 0
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    names = arguments.models or RECIPES
    if arguments.backend:
        results = [check_backend(name) for name in names]
    else:
        command = None if arguments.export_only else arguments.command or build_command()
        options = ["--kernels", arguments.kernels] if arguments.kernels else []
        results = [check(name, command, arguments.fresh, options) for name in names]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


sys.exit(main())
