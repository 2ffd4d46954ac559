"""Runs an archive with the isotrace command, and measures how far it is from PyTorch."""

import subprocess
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file


class Mismatch(Exception):
    """The command failed, or its outputs are not of the expected kind."""


def worst_error(command: Path, archive: Path, options: list[str]) -> float:
    """The largest error in any output for any of the inputs, as a share of that output's scale.

    The archive's conversion to a saved program must give the same bytes as the archive.
    `options` go to each run.
    """
    errors = []
    with tempfile.TemporaryDirectory() as scratch:
        saved, output, again = (Path(scratch) / name for name in ("saved", "output", "again"))
        _call(command, "convert", archive, "--output", saved)
        for inputs in sorted(archive.parent.glob("inputs_*.safetensors")):
            _call(command, "run", archive, "--inputs", inputs, "--output", output, *options)
            _call(command, "run", saved, "--inputs", inputs, "--output", again, *options)
            if output.read_bytes() != again.read_bytes():
                raise Mismatch(f"{inputs.stem}: the saved program's outputs are not the archive's")
            actual = load_file(output)
            expected = load_file(inputs.with_name(inputs.name.replace("inputs", "outputs")))
            if actual.keys() != expected.keys():
                raise Mismatch(f"the outputs are {sorted(actual)}, not {sorted(expected)}")
            errors += [error_of(name, actual[name], expected[name]) for name in expected]
    return max(errors)


def _call(command: Path, *arguments: str | Path) -> None:
    done = subprocess.run([command, *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        words = " ".join(Path(argument).name for argument in arguments)
        raise Mismatch(f"{words}: exit status {done.returncode}: {done.stderr.strip()}")


def error_of(name: str, actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The scale is the largest finite magnitude that PyTorch gives."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise Mismatch(
            f"{name} is {actual.dtype}{list(actual.shape)}, "
            f"not {expected.dtype}{list(expected.shape)}"
        )
    if torch.equal(actual, expected):
        return 0.0
    actual, expected = actual.double(), expected.double()
    difference = torch.where(actual == expected, 0, actual - expected).abs()
    scale = expected.nan_to_num(0, 0, 0).abs().max()
    return float((difference / scale).nan_to_num(torch.inf).max())
