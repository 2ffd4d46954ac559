"""Runs one part of a graph: with its weights packed while they stay the same."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor, fx

from isotrace import _core
from isotrace._interop import Error
from isotrace._torch.archive import inverse, memory_order, write_archive


@dataclass
class Region:
    nodes: Sequence[fx.Node]
    # First the values of `symbols`, and last the weights.
    inputs: list[fx.Node]
    outputs: list[fx.Node]
    symbols: list[sympy.Symbol]
    weight_count: int
    program: _core.Program | None = None

    def load(self, sizes: Sequence[int] = ()) -> _core.Program:
        """With the sizes that the graph was traced on as examples, unless others are given."""
        if self.program is None or sizes:
            examples = {
                s: sympy.Integer(size) for s, size in zip(self.symbols, sizes, strict=False)
            }
            self.program = _core.load_bytes(
                write_archive(self.nodes, self.inputs, self.outputs, examples), ""
            )
        return self.program


class Part:
    def __init__(self, region: Region, options: dict[str, Any]) -> None:
        self._region, self._options = region, options
        orders = [memory_order(node.meta["val"]) for node in region.inputs]
        self._live = len(orders) - region.weight_count
        self._live_orders = [(i, order) for i, order in enumerate(orders[: self._live]) if order]
        self._weight_orders = orders[self._live :]
        orders = [memory_order(node.meta["val"]) for node in region.outputs]
        self._result_orders = [(i, inverse(order)) for i, order in enumerate(orders) if order]
        # The reader gives these as tensors.
        self._numbers = [
            i
            for i, node in enumerate(region.outputs)
            if isinstance(node.meta["val"], torch.SymBool | torch.SymFloat | bool | float)
        ]
        self._variants = [_Variant(region.load(), options)]

        # FX calls plain functions only.
        def isotrace_part(*inputs: Any) -> list[Any]:
            return self._run(inputs)

        self.call = isotrace_part

    def _run(self, inputs: tuple[Any, ...]) -> list[Any]:
        live, weights = list(inputs[: self._live]), inputs[self._live :]
        for i, order in self._live_orders:
            live[i] = live[i].permute(order)
        results = self._run_some_variant(live, weights)
        for i, order in self._result_orders:
            results[i] = results[i].permute(order)
        for i in self._numbers:
            results[i] = results[i].item()
        return results

    def _run_some_variant(self, live: list[Any], weights: tuple[Tensor, ...]) -> list[Any]:
        """Our ops may branch on a size where PyTorch's do not, so its guards do not imply ours."""
        for variant in self._variants:
            try:
                return variant.run(live, weights, self._weight_orders)
            except Error as error:
                if error.code != "FAILED_PRECONDITION" or not self._region.symbols:
                    raise
        variant = _Variant(self._region.load(live[: len(self._region.symbols)]), self._options)
        results = variant.run(live, weights, self._weight_orders)
        self._variants.append(variant)
        return results


@dataclass
class _Packed:
    part: _core.Part
    stamp: object
    # The stamp of the latest call, if that was another.
    latest: object = None
    # Its end drops the packed weights.
    watch: object = None


class _Variant:
    """One program, compiled for each set of weights. Modules of one class share their graphs."""

    def __init__(self, program: _core.Program, options: dict[str, Any]) -> None:
        self._program, self._options = program, options
        self._packed: dict[tuple[int, ...], _Packed] = {}
        self._plain: _core.Part | None = None

    def run(
        self, live: list[Any], weights: tuple[Tensor, ...], orders: list[list[int] | None]
    ) -> list[Any]:
        if weights and (part := self._packed_for(weights, orders)):
            return part.run(live)
        self._plain = self._plain or _core.Part(self._program, [], self._options)
        return self._plain.run(live + _stored(weights, orders))

    def _packed_for(
        self, weights: tuple[Tensor, ...], orders: list[list[int] | None]
    ) -> _core.Part | None:
        """None for weights that have just changed: packing repays itself only if they stay."""
        key = tuple(map(id, weights))
        marks = [(w.data_ptr(), 0 if w.is_inference() else w._version) for w in weights]
        if packed := self._packed.get(key):
            # A write through `.data` or NumPy leaves the version as it was.
            stamp = (marks, packed.part.sample_hash())
            if stamp == packed.stamp and packed.latest is None:
                return packed.part
            if stamp != packed.latest:
                packed.latest = stamp
                return None
        constants = [_core.as_tensor(weight.detach(), True) for weight in _stored(weights, orders)]
        part = _core.Part(self._program, constants, self._options)
        table = self._packed
        watch = [weakref.ref(weight, lambda _: table.pop(key, None)) for weight in weights]
        table[key] = _Packed(part, (marks, part.sample_hash()), watch=watch)
        return part


def _stored(weights: tuple[Tensor, ...], orders: list[list[int] | None]) -> list[Tensor]:
    return [w.permute(order) if order else w for w, order in zip(weights, orders, strict=True)]
