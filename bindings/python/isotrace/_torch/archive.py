"""Writes part of an FX graph as an archive of torch.export, for the reader that .pt2 files have."""

import functools
import io
import json
import math
import operator
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch._export.serde.serialize import _TORCH_TO_SERIALIZE_DTYPE as DTYPES

Json = dict[str, Any]
_NUMBERS = {bool: "bool", int: "int", float: "float"}
_SYMBOLIC = {torch.SymBool: "bool", torch.SymInt: "int", torch.SymFloat: "float"}
_STRIDED = 7


class Unwritable(Exception):
    """The schema has no form for something."""


def memory_order(value: object) -> list[int] | None:
    """The dimensions from the slowest in memory to the fastest, unless they are in that order."""
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return None
    sizes, strides = ([hint(size) for size in sizes] for sizes in (value.shape, value.stride()))
    moving = [dim for dim, size in enumerate(sizes) if size != 1]
    order = sorted(moving, key=lambda dim: -strides[dim])
    dense = all(
        strides[dim] == math.prod(sizes[d] for d in order[i + 1 :]) for i, dim in enumerate(order)
    )
    if order == moving or not dense:
        return None
    # A dimension of size 1 stays in its place.
    placed = iter(order)
    return [next(placed) if size != 1 else dim for dim, size in enumerate(sizes)]


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def hint(size: Any) -> int:
    """A size's example, with no guard. One that depends on data counts as some number."""
    if isinstance(size, int):
        return size
    example = size.node.hint
    return 7 if example is None else int(example)


def write_archive(
    nodes: Sequence[fx.Node],
    inputs: Sequence[fx.Node],
    outputs: Sequence[fx.Node],
    examples: Mapping[sympy.Symbol, int],
) -> bytes:
    """Inputs and outputs are in their memory's order, so that none needs a copy to change hands.

    `examples` replace those that the graph was traced with.
    """
    writer = _Writer(examples, {})
    taken = [writer.permuted_input(node) for node in inputs]
    for node in nodes:
        writer.add(node)
    given = [writer.permuted_output(node) for node in outputs]
    signature = {
        "input_specs": [{"user_input": {"arg": value}} for value in taken],
        "output_specs": [{"user_output": {"arg": value}} for value in given],
    }
    module = {"graph": writer.graph(taken, given), "signature": signature, "module_call_graph": []}
    program = {
        "graph_module": module,
        "range_constraints": writer.ranges,
        "schema_version": {"major": 8, "minor": 0},
    }
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("archive_format", "pt2")
        files.writestr("models/model.json", json.dumps(program, check_circular=False))
    return archive.getvalue()


def _float(value: float) -> float | str:
    return value if math.isfinite(value) else json.dumps(value)


_text = functools.lru_cache(4096)(sympy.srepr)


class _Writer:
    def __init__(self, examples: Mapping[sympy.Symbol, int], ranges: Json) -> None:
        self.examples, self.ranges = examples, ranges
        self.nodes: list[Json] = []
        self.values: dict[str, Json] = {
            kind: {} for kind in ("tensor", "sym_int", "sym_bool", "sym_float")
        }
        self.sizes: dict[sympy.Expr, Json] = {}
        # The argument that stands for a node, or a list of those for one with several results.
        self.arguments: dict[fx.Node, Any] = {}

    def graph(self, inputs: list[Json], outputs: list[Json]) -> Json:
        values = {f"{kind}_values": table for kind, table in self.values.items()}
        return {"inputs": inputs, "outputs": outputs, "nodes": self.nodes, **values}

    def permuted_input(self, node: fx.Node) -> Json:
        value = node.meta["val"]
        self.arguments[node] = own = self.declare(node.name, value)
        if (order := memory_order(value)) is None:
            return own
        stored = self.tensor(f"{node.name}_stored", value, order)
        self.permute(stored, inverse(order), own)
        return stored

    def permuted_output(self, node: fx.Node) -> Json:
        own: Json = self.arguments[node]
        if (order := memory_order(node.meta["val"])) is None:
            return own
        stored = self.tensor(f"{node.name}_stored", node.meta["val"], order)
        self.permute(own, order, stored)
        return stored

    def permute(self, source: Json, order: list[int], result: Json) -> None:
        inputs = [{"name": "self", "arg": source}, {"name": "dims", "arg": {"as_ints": order}}]
        self.nodes.append(
            {"target": "torch.ops.aten.permute.default", "inputs": inputs, "outputs": [result]}
        )

    def add(self, node: fx.Node) -> None:
        target: Any = node.target
        if target is operator.getitem:
            self.arguments[node] = self.arguments[node.args[0]][node.args[1]]
            return
        names = [""] * len(node.args)
        if isinstance(target, torch._ops.OpOverload):
            text, names = f"torch.ops.{target}", [each.name for each in target._schema.arguments]
        elif isinstance(target, torch._ops.HigherOrderOperator):
            text = f"torch.ops.higher_order.{target.name()}"
        else:
            text = f"{target.__module__}.{target.__name__}"
        given = [*zip(names, node.args, strict=False), *node.kwargs.items()]
        inputs = [{"name": name, "arg": self.argument(value)} for name, value in given]
        value = node.meta.get("val")
        if isinstance(value, tuple | list):
            outputs = [self.declare(f"{node.name}.{i}", each) for i, each in enumerate(value)]
            self.arguments[node] = outputs
        else:
            self.arguments[node] = self.declare(node.name, value)
            outputs = [] if value is None else [self.arguments[node]]
        self.nodes.append({"target": text, "inputs": inputs, "outputs": outputs})

    def declare(self, name: str, value: Any) -> Json:
        if value is None:
            return {"as_none": True}
        if isinstance(value, torch.Tensor):
            return self.tensor(name, value, range(value.dim()))
        kind = _SYMBOLIC.get(type(value)) or _NUMBERS.get(type(value))
        if kind is None:
            raise Unwritable(f"a value of type {type(value).__name__}")
        # The reader works out a bool or a float, and only compares an integer.
        self.values[f"sym_{kind}"][name] = self.size(value) if kind == "int" else {"as_expr": {}}
        return {f"as_sym_{kind}": {"as_name": name}}

    def tensor(self, name: str, value: torch.Tensor, order: Sequence[int]) -> Json:
        if value.device.type != "cpu" or value.layout != torch.strided or value.dtype not in DTYPES:
            raise Unwritable(f"a {value.layout} tensor of {value.dtype} on {value.device.type}")
        sizes, strides = value.shape, value.stride()
        self.values["tensor"][name] = {
            "dtype": int(DTYPES[value.dtype]),
            "sizes": [self.size(sizes[dim]) for dim in order],
            "strides": [self.size(strides[dim]) for dim in order],
            "storage_offset": self.size(value.storage_offset()),
            "layout": _STRIDED,
            "device": {"type": "cpu"},
        }
        return {"as_tensor": {"name": name}}

    def size(self, size: Any) -> Json:
        if isinstance(size, int):
            return {"as_int": size}
        expression = size.node.expr
        if expression.is_Integer:
            return {"as_int": int(expression)}
        if expression not in self.sizes:
            described: Json = {"expr_str": _text(expression)}
            example = expression.xreplace(self.examples) if self.examples else expression
            example = example if example.is_number else size.node.hint
            if example is not None:
                described["hint"] = {"as_int": int(example)}
            self.sizes[expression] = {"as_expr": described}
            for symbol in expression.free_symbols:
                bounds = size.node.shape_env.var_to_range[symbol]
                ends = {"min_val": bounds.lower, "max_val": bounds.upper}
                self.ranges[str(symbol)] = {
                    k: int(v) for k, v in ends.items() if isinstance(v, sympy.Integer)
                }
        return self.sizes[expression]

    def argument(self, value: Any) -> Json:
        if isinstance(value, fx.Node):
            found: Json = self.arguments.get(value) or self.subgraph(value)
            return found
        if value is None:
            return {"as_none": True}
        if isinstance(value, tuple | list):
            # The reader lets each element of this list have a kind of its own.
            return {"as_optional_tensors": [self.argument(each) for each in value]}
        if kind := _NUMBERS.get(type(value)):
            return {f"as_{kind}": _float(value) if kind == "float" else value}
        if isinstance(value, complex):
            return {"as_complex": {"real": _float(value.real), "imag": _float(value.imag)}}
        if isinstance(value, str):
            return {"as_string": value}
        if isinstance(value, torch.dtype) and value in DTYPES:
            return {"as_scalar_type": int(DTYPES[value])}
        if isinstance(value, torch.device | torch.layout | torch.memory_format):
            # None of them changes a value, and the results' types say where they are.
            return {"as_layout": _STRIDED}
        raise Unwritable(f"an argument of type {type(value).__name__}")

    def subgraph(self, attribute: fx.Node) -> Json:
        module = operator.attrgetter(str(attribute.target))(attribute.graph.owning_module)
        writer = _Writer(self.examples, self.ranges)
        inputs, outputs = [], []
        for node in module.graph.nodes:
            if node.op == "placeholder":
                writer.arguments[node] = writer.declare(node.name, node.meta["val"])
                inputs.append(writer.arguments[node])
            elif node.op == "call_function":
                writer.add(node)
            elif node.op == "output":
                results = node.args[0] if isinstance(node.args[0], tuple | list) else node.args
                outputs = [writer.argument(result) for result in results]
            elif not is_subgraph(node):
                raise Unwritable("a constant tensor in a subgraph")
        return {"as_graph": {"name": attribute.name, "graph": writer.graph(inputs, outputs)}}


def is_subgraph(node: fx.Node) -> bool:
    module = node.graph.owning_module
    return node.op == "get_attr" and isinstance(
        operator.attrgetter(str(node.target))(module), fx.GraphModule
    )
