"""npy and safetensors files, written and read back by the packages that define them."""

import itertools
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from .harness import Command, values

NUMPY_TYPES = {"bool": "b1", "u8": "u1", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8"}
NUMPY_TYPES |= {"f16": "f2", "f32": "f4", "f64": "f8"}
SHAPES = [(), (5,), (2, 3, 4), (3, 0)]


def _identity(command: Command, types: dict[str, tuple[str, tuple[int, ...]]]) -> Path:
    inputs = "".join(f"input {x}: {dtype}{list(shape)}\n" for x, (dtype, shape) in types.items())
    path = command.folder / "identity.txt"
    path.write_text(f"graph {{\n{inputs}return ({', '.join(types)})\n}}")
    return path


def _npy(dtype: str, command: Command) -> None:
    source, copy = command.folder / "in.npy", command.folder / "out.npy"
    versions = itertools.cycle([1, 2, 3])
    for shape, byte_order, fortran in itertools.product(SHAPES, "<>", [False, True]):
        numbers = (values(*shape).clamp(0, 4) * 30).numpy()
        array = np.array(numbers, byte_order + NUMPY_TYPES[dtype], order="F" if fortran else "C")
        with source.open("wb") as file:
            np.lib.format.write_array(file, array, (next(versions), 0))
        model = _identity(command, {"x": (dtype, shape)})
        command("run", model, "--input", f"x={source}", "--output", copy)
        np.testing.assert_array_equal(np.load(copy), array.astype(NUMPY_TYPES[dtype]), strict=True)


def _safetensors(shards: int, command: Command) -> None:
    dtypes = {name: torch.from_numpy(np.zeros(0, code)).dtype for name, code in NUMPY_TYPES.items()}
    dtypes["bf16"] = torch.bfloat16
    types = {f"x{i}": kind for i, kind in enumerate(itertools.product(dtypes, SHAPES))}
    tensors = {x: (values(*s).clamp(0, 4) * 30).to(dtypes[t]) for x, (t, s) in types.items()}
    places = {x: f"part{i % shards}.safetensors" for i, x in enumerate(tensors)}
    for place in set(places.values()):
        save_file({x: tensors[x] for x in tensors if places[x] == place}, command.folder / place)
    index, copy = command.folder / "all.safetensors.index.json", command.folder / "out.safetensors"
    index.write_text(json.dumps({"metadata": {}, "weight_map": places}))
    source = index if shards > 1 else command.folder / places["x0"]
    command("run", _identity(command, types), "--inputs", source, "--output", copy)
    expected = {f"output_{i}": tensor for i, tensor in enumerate(tensors.values())}
    torch.testing.assert_close(load_file(copy), expected, rtol=0, atol=0)


def _foreign(command: Command) -> None:
    path, module = command.folder / "model.pt2", torch.nn.Linear(2, 2)
    writers: dict[str, Callable[[], object]] = {
        "TorchScript": lambda: torch.jit.save(torch.jit.trace(module, values(2)), path),
        "state dict": lambda: torch.save(module.state_dict(), path),
        "old torch.save": lambda: torch.save(module, path, _use_new_zipfile_serialization=False),
        "safetensors file": lambda: save_file(module.state_dict(), path),
    }
    for kind, write in writers.items():
        write()
        message = command("show", path, status=1)
        assert kind in message, message


def checks() -> Iterator[tuple[str, Callable[[Command], None]]]:
    """Each check with its name."""
    for dtype in NUMPY_TYPES:
        yield f"npy/{dtype}", partial(_npy, dtype)
    yield "safetensors/whole", partial(_safetensors, 1)
    yield "safetensors/sharded", partial(_safetensors, 3)
    yield "foreign", _foreign
