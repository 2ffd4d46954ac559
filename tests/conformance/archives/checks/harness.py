"""Exports a module, runs the archive through the command, and compares with eager PyTorch."""

import copy
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from safetensors.torch import load_file, save_file
from torch._subclasses import FakeTensorMode
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

Arguments = tuple[Any, ...]


class NotExportedError(Exception):
    """PyTorch gives no graph that computes what the module does."""


@dataclass
class Command:
    """The isotrace command, and a folder for its files."""

    program: Path
    folder: Path

    def __call__(self, *arguments: str | Path, status: int = 0) -> str:
        """Returns what it printed."""
        done = subprocess.run(
            [self.program, *arguments], capture_output=True, text=True, check=False, timeout=120
        )
        assert done.returncode == status, f"exit status {done.returncode}: {done.stderr.strip()}"
        return done.stdout + done.stderr


class Function(torch.nn.Module):
    """A function as a module. It takes the module first if there are parameters or buffers."""

    def __init__(self, function: Callable[..., Any], **tensors: torch.Tensor) -> None:
        super().__init__()
        self.function, self.takes_self = function, bool(tensors)
        for name, tensor in tensors.items():
            if isinstance(tensor, torch.nn.Parameter):
                self.register_parameter(name, tensor)
            else:
                self.register_buffer(name, tensor)

    def forward(self, *args: object) -> object:
        """Calls the function."""
        return self.function(self, *args) if self.takes_self else self.function(*args)


@dataclass
class Case:
    """A module, which is called on `args` and then on each of `more`, keeping its state."""

    name: str
    module: Callable[..., Any]
    args: Arguments
    more: Sequence[Arguments] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    dynamic: Any = None  # As dynamic_shapes, with an element for each argument.
    # Calls that must be refused, each with a part of its message.
    refused: Sequence[tuple[Arguments, str]] = ()
    unsupported: Sequence[str] = ()  # Parts of the error, if the archive must not load.
    strict: bool = False
    cuda: bool = False  # Exports with fake CUDA tensors, which need no GPU.
    tolerance: float = 1e-5
    rewrite: Callable[[Path], None] | None = None  # Changes the archive after it is saved.


def values(*shape: int) -> torch.Tensor:
    """Seeded numbers, which differ from shape to shape."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(hash(shape) % 2**31))


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:150]


@contextmanager
def _as_cuda(args: Arguments) -> Iterator[Arguments]:
    """Autocast turns itself off unless it believes that there is a GPU."""
    with FakeTensorMode():
        fakes = tuple(torch.empty(x.shape, dtype=x.dtype, device="cuda") for x in args)
    with mock.patch("torch.cuda.amp.common.amp_definitely_not_available", return_value=False):
        yield fakes


def _export(case: Case, module: torch.nn.Module, path: Path, *, decompose: bool) -> ExportedProgram:
    dynamic = (case.dynamic,) if case.dynamic and isinstance(module, Function) else case.dynamic
    module, args, kwargs = copy.deepcopy((module, case.args, case.kwargs))
    saved = {name: buffer.clone() for name, buffer in module.named_buffers()}
    try:
        torch.compiler.reset()
        with _as_cuda(args) if case.cuda else nullcontext(args) as examples:
            program = torch.export.export(
                module, examples, kwargs, dynamic_shapes=dynamic, strict=case.strict
            )
            program = program.run_decompositions() if decompose else program
        assert all(torch.equal(saved[name], buffer) for name, buffer in module.named_buffers())
        torch.export.save(program, path)
    except Exception as error:
        raise NotExportedError(_brief(error)) from error
    return program


def _by_name(
    program: ExportedProgram, args: Arguments, kwargs: dict[str, Any]
) -> dict[str, torch.Tensor]:
    """The arguments that are not constants, by placeholder."""
    specs = [s.arg for s in program.graph_signature.input_specs if s.kind.name == "USER_INPUT"]
    leaves = zip(specs, pytree.tree_leaves((args, kwargs)), strict=True)
    return {spec.name: torch.as_tensor(x) for spec, x in leaves if not hasattr(spec, "value")}


def _save(tensors: dict[str, torch.Tensor], path: Path) -> Path:
    dense = {name: x.clone(memory_format=torch.contiguous_format) for name, x in tensors.items()}
    save_file(dense, path)
    return path


def _as_pairs(x: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x


def _numbered(result: object) -> dict[str, torch.Tensor]:
    leaves = [x for x in pytree.tree_leaves(result) if x is not None and not isinstance(x, str)]
    leaves = [_as_pairs(x) if isinstance(x, torch.Tensor) else x for x in leaves]
    return {
        f"output_{i}": torch.as_tensor(x, dtype=torch.float64 if isinstance(x, float) else None)
        for i, x in enumerate(leaves)
    }


def _check_export(case: Case, module: torch.nn.Module, exported: torch.nn.Module) -> None:
    """Decompositions sometimes lose a cast or an alias, and then the archive is what is wrong."""
    module = copy.deepcopy(module)
    for example in (case.args, *case.more):
        try:
            results = [
                _numbered(each(*copy.deepcopy(example), **copy.deepcopy(case.kwargs)))
                for each in (exported, module)
            ]
            torch.testing.assert_close(*results, rtol=case.tolerance, atol=case.tolerance)
        except Exception as error:
            raise NotExportedError(f"its graph fails in PyTorch too: {_brief(error)}") from error


def check_case(case: Case, command: Command, *, decompose: bool) -> None:
    """Raises an AssertionError unless results, buffers and inputs end up as in PyTorch."""
    module = case.module if isinstance(case.module, torch.nn.Module) else Function(case.module)
    archive = command.folder / "model.pt2"
    program = _export(case, module, archive, decompose=decompose)
    if case.rewrite:
        case.rewrite(archive)
    if case.unsupported:
        message = command("show", archive, status=1)
        assert all(part in message for part in case.unsupported), message
        return
    try:
        _check_calls(case, copy.deepcopy(module), program, command)
    except AssertionError:
        if not case.cuda:
            _check_export(case, module, program.module())
        raise


def _check_calls(
    case: Case, module: torch.nn.Module, program: ExportedProgram, command: Command
) -> None:
    archive, inputs, outputs, state = (
        command.folder / name
        for name in ("model.pt2", "in.safetensors", "out.safetensors", "state.safetensors")
    )
    run = ("run", archive, "--inputs", inputs, "--inputs", state, "--output", outputs)
    buffers = program.graph_signature.inputs_to_buffers
    held = {placeholder: module.get_buffer(name).clone() for placeholder, name in buffers.items()}
    _save({}, state)
    for example in (case.args, *case.more):
        args, kwargs = copy.deepcopy((example, case.kwargs))
        given = _by_name(program, args, kwargs)
        held |= {name: x.clone() for name, x in given.items()}
        _save(given, inputs)
        command(*run)
        actual = {name: x.clone() for name, x in load_file(outputs).items()}
        _save({name: x for name, x in actual.items() if name in buffers}, state)
        with torch.no_grad():
            expected = _numbered(module(*args, **kwargs)) | given
        expected |= {placeholder: module.get_buffer(name) for placeholder, name in buffers.items()}
        # What the command does not return must be unchanged.
        torch.testing.assert_close(
            held | actual, expected, rtol=case.tolerance, atol=case.tolerance
        )

    for args, part in case.refused:
        _save(_by_name(program, args, case.kwargs), inputs)
        message = command(*run, status=1)
        assert part in message, message
