"""Single operations against eager PyTorch. A row is named `operation/dtype/size`."""

import inspect
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from comparison.inference.exported import our_archive
from comparison.ops.cases import CASES, Maker
from comparison.suite import Arrays, Prepared, Row, Suite, Task
from comparison.torch_models import Call, as_numpy, as_torch, named

# An f32 matrix with such a side has 4 KiB, 256 KiB and 9 MiB.
SIDES = {"small": 32, "cached": 256, "large": 1536}
DTYPES = {
    "f32": torch.float32,
    "f64": torch.float64,
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "i64": torch.int64,
    "i32": torch.int32,
    "u8": torch.uint8,
}
# Two roundings of a 16-bit float may differ by one step.
TOLERANCES = {"f32": 1e-4, "f64": 1e-12, "bf16": 2**-7, "f16": 2**-10}
# Three standard errors of the difference of two means of 1,024 draws.
RANDOM_TOLERANCE = 0.03


def build(task: Task, _attention: str) -> nn.Module:
    return Call(CASES[task.model].function)


def eager(task: Task) -> Prepared:
    torch.set_grad_enabled(False)
    operands = [tensor for _, tensor in sorted(as_torch(task.tensors).items())]
    call = partial(CASES[task.model].function, *operands)
    result = call()
    return Prepared(as_numpy(result if isinstance(result, Tensor) else result[0]), call)


def _operands(name: str, maker: Maker, _: np.random.Generator) -> Arrays:
    torch.manual_seed(0)
    return named(CASES[name].operands(maker))


def _row(name: str, dtype: str, size: str) -> Row:
    case = CASES[name]
    return Row(
        f"{name}/{dtype}/{size}",
        partial(_operands, name, Maker(SIDES[size], DTYPES[dtype])),
        lambda: {"builder": "ops:build", "source": inspect.getsource(case.function)},
        relative=True,
        headline=True,
        tolerance=RANDOM_TOLERANCE if case.random else TOLERANCES.get(dtype, 1e-6),
    )


SUITE = Suite(
    rows=[
        _row(name, dtype, size)
        for name, case in CASES.items()
        for dtype in ("f32", *case.dtypes.split())
        for size in SIDES
    ],
    rivals={"eager": "ops:eager"},
    tolerance=0,
    our_settings=our_archive,
    program="inference",
    survey=True,
    round_seconds=0.02,
)
