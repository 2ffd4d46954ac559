"""Exports OpInfo samples. This is the only module that imports PyTorch."""

import contextlib
import gc
import io
import logging
import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from opinfo.cache import FORMS, Array, Catalog, Entry, Export, Outputs, Override, Sample

# An export has a large fixed cost, and some of its steps are quadratic in the graph's size.
SAMPLES_PER_EXPORT = 64
DRAWS = 32

OPS = {op.full_name: op for op in op_db}

torch.set_num_threads(1)
torch.fx.config.do_not_emit_stack_traces = True
warnings.simplefilter("ignore")
logging.disable(logging.CRITICAL)
gc.freeze()


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def catalog() -> Catalog:
    """Lists the ops of the database and the overloads that are tagged as core."""
    core = set()
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, overload_name = name.partition("::")
        packet, _, overload = overload_name.partition(".")
        if namespace != "aten":
            continue
        if torch.Tag.core in getattr(getattr(torch.ops.aten, packet), overload or "default").tags:
            core.add(f"{packet}.{overload or 'default'}")
    dtypes = {name: sorted(map(_name, op.supported_dtypes("cpu"))) for name, op in OPS.items()}
    return Catalog(dtypes, sorted(core))


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def _array(value: object) -> Array | None:
    if isinstance(value, torch.Tensor):
        data = (
            _dense(value).reshape(-1).view(torch.uint8).numpy().tobytes() if value.numel() else b""
        )
        return Array(_name(value.dtype), tuple(value.shape), data)
    if value is None:
        return None
    if isinstance(value, int | float):
        return Array("number", (), struct.pack("d", value))
    raise TypeError(f"it returns a {type(value).__name__}")


def _summary(value: object) -> object:
    if isinstance(value, torch.Tensor):
        return f"{_name(value.dtype)}{list(value.shape)}"
    if isinstance(value, list | tuple):
        return [_summary(item) for item in value]
    return value if type(value) in (bool, int, float, str, type(None)) else repr(value)


def _reason(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


class _Call:
    """A sample as a function of its tensors."""

    def __init__(self, op: Any, index: int, sample: Any) -> None:  # noqa: ANN401
        self.op = op
        args = [sample.input, *sample.args]
        self.leaves, self.spec = pytree.tree_flatten(
            (args, sample.kwargs), is_leaf=lambda value: isinstance(value, torch.Size)
        )
        self.tensors = [_dense(leaf) for leaf in self.leaves if isinstance(leaf, torch.Tensor)]
        self.sample = Sample(
            index,
            [_summary(value) for value in args],
            {key: _summary(value) for key, value in sample.kwargs.items()},
            [array for tensor in self.tensors if (array := _array(tensor))],
            [_array(leaf) for leaf in self(self.inputs())],
        )

    def inputs(self) -> list[torch.Tensor]:
        """Copies, since some ops change their arguments."""
        return [tensor.clone() for tensor in self.tensors]

    def __call__(self, tensors: list[torch.Tensor]) -> list[Any]:
        rest = iter(tensors)
        leaves = [next(rest) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self.spec)
        return list(pytree.tree_leaves(self.op(*args, **kwargs)))


@dataclass
class _Progress:
    """The call that is being traced, and so is to blame for an error."""

    position: int | None = None


def _inputs(calls: list[_Call]) -> list[torch.Tensor]:
    return [tensor for call in calls for tensor in call.inputs()]


def _trace(calls: list[_Call], progress: _Progress) -> ExportedProgram:
    class Calls(torch.nn.Module):
        def forward(self, *x: torch.Tensor) -> tuple[Any, ...]:
            rest = iter(x)
            outputs = []
            for progress.position, call in enumerate(calls):
                results = call([next(rest) for _ in call.tensors])
                if len(results) != len(call.sample.expected):
                    raise ValueError("tracing changes the number of results")
                outputs += results
            progress.position = None
            return tuple(outputs)

    return torch.export.export(Calls(), tuple(_inputs(calls)))


def _evaluate(program: ExportedProgram, calls: list[_Call], seed: int) -> list[Outputs]:
    signature = program.graph_signature
    given = iter(_inputs(calls))
    # A token, which orders effects, has no target.
    constants = program.constants | {None: torch.empty(0)}
    arguments = [
        next(given) if spec.kind == InputKind.USER_INPUT else constants[spec.target].clone()
        for spec in signature.input_specs
    ]
    torch.manual_seed(seed)
    results = zip(signature.output_specs, program.graph_module(*arguments), strict=True)
    outputs = (_array(value) for spec, value in results if spec.kind == OutputKind.USER_OUTPUT)
    return [[next(outputs) for _ in call.sample.expected] for call in calls]


def _package(form: str, program: ExportedProgram, calls: list[_Call]) -> Export:
    draws = any(
        torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        for node in program.graph.nodes
    )
    runs = [_evaluate(program, calls, seed) for seed in range(DRAWS if draws else 1)]
    archive = io.BytesIO()
    torch.export.save(program, archive)
    # Equal results share their memory, in the cache too.
    results = [
        [call.sample.expected if run == call.sample.expected else run for run in each]
        for call, each in zip(calls, zip(*runs, strict=True), strict=True)
    ]
    return Export(form, [call.sample.index for call in calls], archive.getvalue(), results)


def _export(calls: list[_Call], forms: list[str], entry: Entry) -> None:
    """Adds the calls to `entry` in each form, in as few archives as PyTorch manages."""
    if not calls:
        return
    progress = _Progress()
    left = list(forms)
    try:
        program = _trace(calls, progress)
        for form in reversed(forms):
            graph = program.run_decompositions() if form == "core" else program
            entry.exports.append(_package(form, graph, calls))
            left.remove(form)
        return
    except Exception as error:
        reason = _reason(error)
    culprit = 0 if len(calls) == 1 else progress.position
    if culprit is None:
        parts = calls[: len(calls) // 2], calls[len(calls) // 2 :]
    else:
        entry.refusals |= {(form, calls[culprit].sample.index): reason for form in left}
        parts = calls[:culprit], calls[culprit + 1 :]
    for part in parts:
        _export(part, left, entry)


def _overrides(op: Any, dtype: torch.dtype) -> list[Override]:  # noqa: ANN401
    found = []
    for item in op.decorators:
        if getattr(item, "device_type", None) not in (None, "cpu"):
            continue
        if not getattr(item, "active_if", True) or dtype not in (
            getattr(item, "dtypes", None) or [dtype]
        ):
            continue
        where = getattr(item, "cls_name", None), getattr(item, "test_name", None)
        for decorator in getattr(item, "decorators", [item]):
            if isinstance(decorator, toleranceOverride) and dtype in decorator.d:
                found.append(Override(*where, decorator.d[dtype].atol, decorator.d[dtype].rtol))
            elif isinstance(decorator, precisionOverride) and dtype in decorator.d:
                found.append(Override(*where, decorator.d[dtype], 0))
    return found


def _samples(op: Any, dtype: torch.dtype) -> Iterator[tuple[int, Any]]:  # noqa: ANN401
    torch.manual_seed(0)
    return enumerate(op.sample_inputs("cpu", dtype))


def in_float64(name: str, dtype_name: str) -> dict[int, Outputs]:
    """The results of each sample with its floats widened, where PyTorch can compute them."""

    def widen(value: object) -> object:
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            return value.double()
        return (
            torch.float64 if isinstance(value, torch.dtype) and value.is_floating_point else value
        )

    results = {}
    for index, sample in _samples(OPS[name], getattr(torch, dtype_name)):
        # Integers promote to the default dtype. Making the next sample must not see it.
        torch.set_default_dtype(torch.float64)
        with contextlib.suppress(Exception):
            results[index] = _Call(OPS[name], index, sample.transform(widen)).sample.expected
        torch.set_default_dtype(torch.float32)
    return results


def export(name: str, dtype_name: str) -> Entry:
    """Exports every sample of an op in one dtype."""
    op, dtype = OPS[name], getattr(torch, dtype_name)
    entry = Entry(overrides=_overrides(op, dtype))
    calls = []
    for index, sample in _samples(op, dtype):
        entry.count += 1
        try:
            calls.append(_Call(op, index, sample))
            entry.samples[index] = calls[-1].sample
        except Exception as error:
            entry.refusals |= {(form, index): _reason(error) for form in FORMS}
    for start in range(0, len(calls), SAMPLES_PER_EXPORT):
        _export(calls[start : start + SAMPLES_PER_EXPORT], list(FORMS), entry)
    return entry
