"""Exports OpInfo samples. This is the only module that imports PyTorch."""

import contextlib
import functools
import gc
import io
import logging
import struct
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.opinfo.core import SampleInput
from torch.utils import _pytree as pytree

from opinfo.cache import FORMS, MODULE, Array, Catalog, Entry, Export, Outputs, Override, Sample

# An export has a large fixed cost, and some of its steps are quadratic in the graph's size.
SAMPLES_PER_EXPORT = 64
DRAWS = 32

OPS = {op.full_name: op for op in op_db}
MODULES = {MODULE + info.name.removeprefix("nn."): info for info in module_db}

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


def modules() -> list[str]:
    """The entries of the module database."""
    return list(MODULES)


def out_forms() -> list[tuple[str, str]]:
    """Each overload with `out` tensors, and the one that takes the same arguments without them."""
    options = {"dtype", "layout", "device", "pin_memory"}

    def signature(schema: Any) -> list[tuple[str, str]]:
        given = (a for a in schema.arguments if not a.is_out and a.name not in options)
        return [(a.name, str(a.type)) for a in given]

    pairs = []
    names = {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}
    for name in sorted(name for name in names if name.startswith("aten::")):
        packet = getattr(torch.ops.aten, name.removeprefix("aten::"))
        schemas = {
            f"{packet.__name__}.{overload}": getattr(packet, overload)._schema
            for overload in packet.overloads()
        }
        outs = {key for key, schema in schemas.items() if any(a.is_out for a in schema.arguments)}
        for out in sorted(key for key in outs if schemas[key].returns):
            alike = (k for k in schemas if signature(schemas[k]) == signature(schemas[out]))
            pairs += [(out, key) for key in alike if key not in outs][:1]
    return pairs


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

    def __init__(self, op: Any, index: int, sample: Any) -> None:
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
        def __init__(self) -> None:
            super().__init__()
            layers = (call.op for call in calls if isinstance(call.op, torch.nn.Module))
            self.layers = torch.nn.ModuleList(layers)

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
    constants = program.state_dict | program.constants | {None: torch.empty(0)}
    arguments = [
        next(given) if spec.kind == InputKind.USER_INPUT else _dense(constants[spec.target])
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


def _overrides(op: Any, dtype: torch.dtype) -> list[Override]:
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


def _samples(name: str, dtype: torch.dtype, *, grad: bool = False) -> Iterator[tuple[Any, Any]]:
    """What to call, and on what."""
    torch.manual_seed(0)
    if name in OPS:
        yield from ((OPS[name], each) for each in OPS[name].sample_inputs("cpu", dtype, grad))
        return
    info = MODULES[name]
    for training in (False, True) if info.train_and_eval_differ else (False,):
        for each in info.module_inputs_func(
            info, device="cpu", dtype=dtype, requires_grad=False, training=training
        ):
            if each.forward_input is None:
                continue
            made, given = each.constructor_input, each.forward_input
            module = info.module_cls(*made.args, **made.kwargs).to(dtype).train(training)
            kwargs = dict(given.kwargs)
            first, *rest = given.args or [kwargs.pop("input")]
            yield module, SampleInput(first, args=tuple(rest), kwargs=kwargs)


def _wide(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def in_float64(name: str, dtype_name: str) -> dict[int, Outputs]:
    """The results of each sample with its floats widened, where PyTorch can compute them."""

    def widen(value: object) -> object:
        if isinstance(value, torch.Tensor):
            return value.to(_wide(value.dtype))
        return _wide(value) if isinstance(value, torch.dtype) else value

    results = {}
    for index, (op, sample) in enumerate(_samples(name, getattr(torch, dtype_name))):
        wide = op.double() if isinstance(op, torch.nn.Module) else op
        # Integers promote to the default dtype. Making the next sample must not see it.
        torch.set_default_dtype(torch.float64)
        with contextlib.suppress(Exception):
            results[index] = _Call(wide, index, sample.transform(widen)).sample.expected
        torch.set_default_dtype(torch.float32)
    return results


def _entry(calls: Iterator[Callable[[], _Call]], forms: list[str]) -> tuple[Entry, list[_Call]]:
    entry, made = Entry(), []
    for index, make in enumerate(calls):
        entry.count += 1
        try:
            made.append(make())
            entry.samples[index] = made[-1].sample
        except Exception as error:
            entry.refusals |= {(form, index): _reason(error) for form in forms}
    for start in range(0, len(made), SAMPLES_PER_EXPORT):
        _export(made[start : start + SAMPLES_PER_EXPORT], forms, entry)
    return entry, made


def export(name: str, dtype_name: str) -> Entry:
    """Exports every sample of an op, or of a module, in one dtype."""
    dtype = getattr(torch, dtype_name)
    samples = enumerate(_samples(name, dtype))
    calls = (functools.partial(_Call, op, index, sample) for index, (op, sample) in samples)
    entry, _ = _entry(calls, list(FORMS) if name in OPS else ["plain"])
    entry.overrides = _overrides(OPS.get(name) or MODULES[name], dtype)
    return entry


# These read one triangle, but PyTorch gives the other a gradient too. So they are differentiated
# as in its own check, on matrices that are made triangular or Hermitian.
_ONE_TRIANGLE = ("cholesky_inverse", "cholesky_solve", "linalg.pinv.hermitian")


def _gradient(call: _Call) -> Sample:
    """The cotangent is a function of the result, the same as in runner.cc."""
    given = [leaf for leaf in call.leaves if isinstance(leaf, torch.Tensor)]
    chosen = tuple(i for i, tensor in enumerate(given) if tensor.requires_grad)
    inputs = [x.requires_grad_(i in chosen) for i, x in enumerate(call.inputs())]
    results = [y for y in call([x.clone() for x in inputs]) if y is not None]
    smooth = [y for y in results if isinstance(y, torch.Tensor) and y.requires_grad]
    smooth = [torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for y in smooth]
    cotangents = [y.detach().nan_to_num().atan() + 0.25 for y in smooth]
    gradients = torch.autograd.grad(
        smooth, [inputs[i] for i in chosen], cotangents, materialize_grads=True
    )
    expected = [_array(gradient.to_dense()) for gradient in gradients]
    return replace(call.sample, expected=expected, differentiated=chosen, results=len(results))


def gradients(name: str) -> tuple[Entry, dict[int, Sample]]:
    """The samples for derivatives in float64, and those with a gradient as what is expected."""

    def call_of(op: Any, index: int, sample: Any) -> _Call:
        function = functools.partial(op.gradcheck_wrapper, op) if name in _ONE_TRIANGLE else op
        # This takes away what is arbitrary, such as the signs of singular vectors.
        return _Call(
            lambda *a, **k: sample.output_process_fn_grad(function(*a, **k)), index, sample
        )

    if not OPS[name].supports_autograd:
        return Entry(), {}
    samples = enumerate(_samples(name, torch.float64, grad=True))
    calls = (functools.partial(call_of, op, index, sample) for index, (op, sample) in samples)
    entry, made = _entry(calls, ["plain"])
    found = {}
    for call in made:
        # A gradient that PyTorch does not give, is nothing to compare with.
        with contextlib.suppress(Exception):
            found[call.sample.index] = _gradient(call)
    return entry, found
