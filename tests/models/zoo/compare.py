"""Runs an archive with the isotrace command, and measures how far it is from PyTorch."""

import subprocess
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file


class Mismatch(Exception):
    """The command failed, or its outputs are not of the expected kind."""


def worst_error(command: Path, archive: Path) -> float:
    """The largest error in any output for any of the inputs, as a share of that output's scale."""
    errors = []
    for inputs in sorted(archive.parent.glob("inputs_*.safetensors")):
        expected = load_file(inputs.with_name(inputs.name.replace("inputs", "outputs")))
        actual = _run(command, archive, inputs)
        if actual.keys() != expected.keys():
            raise Mismatch(f"the outputs are {sorted(actual)}, not {sorted(expected)}")
        errors += [_error(name, actual[name], expected[name]) for name in expected]
    return max(errors)


def _run(command: Path, archive: Path, inputs: Path) -> dict[str, torch.Tensor]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "outputs.safetensors"
        done = subprocess.run(
            [command, "run", archive, "--inputs", inputs, "--output", output],
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            raise Mismatch(f"{inputs.stem}: exit status {done.returncode}: {done.stderr.strip()}")
        return {name: value.clone() for name, value in load_file(output).items()}


def _error(name: str, actual: torch.Tensor, expected: torch.Tensor) -> float:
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
