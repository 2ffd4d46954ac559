"""Splits a graph of AOTAutograd's into the parts that we run, and the calls that PyTorch keeps."""

import logging
import operator
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols

from isotrace import _core
from isotrace._interop import Error
from isotrace._torch.archive import Unwritable, is_subgraph
from isotrace._torch.part import Part, Region

_log = logging.getLogger("isotrace")
_warned: set[str] = set()


def partition(module: fx.GraphModule, weights: set[int], options: dict[str, Any]) -> fx.GraphModule:
    """`weights` are the positions of the placeholders that seldom change."""
    graph = module.graph
    placeholders = graph.find_nodes(op="placeholder")
    constant = {placeholders[i] for i in weights}
    for node in graph.find_nodes(op="get_attr"):
        if not is_subgraph(node):
            constant.add(node)
            if "val" not in node.meta:
                node.meta["val"] = operator.attrgetter(node.target)(module)
    theirs = _returned_views(graph)
    symbols = _symbol_sources(graph, theirs)
    calls = [node for node in graph.nodes if node.op == "call_function"]

    # Most graphs load whole. Asking about each call is for those that do not.
    for thorough in (False, True):
        stages = _stages(calls, theirs)
        regions = {k: _region(ours, symbols, constant) for k, (_, ours) in stages.items() if ours}
        problems = {k: problem for k, region in regions.items() if (problem := _problem(region))}
        for k, problem in problems.items():
            if thorough:
                _warn("a part of the graph", problem)
                stages[k] = (stages[k][0] + stages[k][1], [])
                del regions[k]
            else:
                theirs |= _unsupported(stages[k][1], symbols)
        if not problems:
            break

    result = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}

    def copy(nodes: Iterable[fx.Node]) -> None:
        for node in nodes:
            copies[node] = result.node_copy(node, copies.__getitem__)

    copy(node for node in graph.nodes if node.op in ("placeholder", "get_attr"))
    for k, (kept, _) in sorted(stages.items()):
        copy(kept)
        if region := regions.get(k):
            part = Part(region, options)
            call = result.call_function(part.call, tuple(copies[node] for node in region.inputs))
            for i, node in enumerate(region.outputs):
                copies[node] = result.call_function(operator.getitem, (call, i))
    copy(graph.find_nodes(op="output"))
    left = [str(node.target) for kept, _ in stages.values() for node in kept]
    _log.info("%d parts; PyTorch runs %s", len(regions), left, extra={"in_pytorch": left})
    return fx.GraphModule(module, result)


def _is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return isinstance(node.target, torch._ops.OpOverload) and (
        node.target.is_view or node.target is torch.ops.aten._unsafe_view.default
    )


def _returned_views(graph: fx.Graph) -> set[fx.Node]:
    """Gives the output views of its own for PyTorch to take, so that they alias as eager ones."""
    (output,) = graph.find_nodes(op="output")
    copies: dict[fx.Node, fx.Node] = {}

    def again(node: fx.Node) -> fx.Node:
        if _is_view(node) and node not in copies:
            base = again(node.all_input_nodes[0])
            copies[node] = graph.node_copy(node, lambda x: base if x is node.args[0] else x)
        return copies.get(node, node)

    with graph.inserting_before(output):
        output.args = fx.map_arg(output.args, again)
    for node in reversed(copies):
        if not node.users:
            graph.erase_node(node)
    return set(copies.values())


def _symbol_sources(graph: fx.Graph, theirs: set[fx.Node]) -> dict[sympy.Symbol, fx.Node]:
    """A node for each symbol of the inputs' sizes. A part may have only products of them."""
    placeholders = graph.find_nodes(op="placeholder")
    sources: dict[sympy.Symbol, fx.Node] = {}
    for node in sorted(
        placeholders, key=lambda node: isinstance(node.meta.get("val"), torch.Tensor)
    ):
        value = node.meta.get("val")
        for dim, size in enumerate(value.shape if isinstance(value, torch.Tensor) else [value]):
            if (
                not isinstance(size, torch.SymInt)
                or not size.node.expr.is_Symbol
                or size.node.expr in sources
            ):
                continue
            sources[size.node.expr] = node
            if size is not value:
                with graph.inserting_after(placeholders[-1]):
                    read = graph.call_function(torch.ops.aten.sym_size.int, (node, dim))
                read.meta["val"] = size
                theirs.add(read)
                sources[size.node.expr] = read
    return sources


def _stages(
    calls: list[fx.Node], theirs: set[fx.Node]
) -> dict[int, tuple[list[fx.Node], list[fx.Node]]]:
    """For each stage, PyTorch's calls and then ours."""
    numbers = {node: i for i, node in enumerate(calls)}
    supported: list[bool] = []
    for node in calls:
        follows = node.target is operator.getitem and node not in theirs
        supported.append(
            supported[numbers[node.all_input_nodes[0]]] if follows else node not in theirs
        )
    uses = [[numbers[used] for used in node.all_input_nodes if used in numbers] for node in calls]
    stages: dict[int, tuple[list[fx.Node], list[fx.Node]]] = defaultdict(lambda: ([], []))
    for node, ours, stage in zip(calls, supported, _core.stages(supported, uses), strict=True):
        stages[stage][ours].append(node)
    return stages


def _region(
    nodes: Sequence[fx.Node], symbols: dict[sympy.Symbol, fx.Node], constant: set[fx.Node]
) -> Region:
    inside = set(nodes)
    used = dict.fromkeys(
        x for node in nodes for x in node.all_input_nodes if x not in inside and not is_subgraph(x)
    )
    mentioned = {s for node in used for s in _symbols_of(node.meta.get("val"))}
    sizes = {symbol: node for symbol, node in symbols.items() if symbol in mentioned}
    weights = [node for node in used if node in constant and not _symbols_of(node.meta["val"])]
    placed = {*weights, *sizes.values()}
    others = [node for node in used if node not in placed]
    outputs = [node for node in nodes if any(user not in inside for user in node.users)]
    return Region(nodes, [*sizes.values(), *others, *weights], outputs, list(sizes), len(weights))


def _symbols_of(value: object) -> Iterable[sympy.Symbol]:
    return free_symbols(value) if isinstance(value, torch.Tensor | torch.SymInt) else ()


def _problem(region: Region) -> str | None:
    try:
        region.load()
    except (Error, Unwritable) as error:
        return str(error)
    return None


def _unsupported(nodes: Sequence[fx.Node], symbols: dict[sympy.Symbol, fx.Node]) -> set[fx.Node]:
    found = set()
    for node in nodes:
        if node.target is operator.getitem:
            continue
        results = [user for user in node.users if user.target is operator.getitem]
        if problem := _problem(_region([node, *results], symbols, set())):
            found.add(node)
            if not isinstance(node.meta.get("val"), torch.SymInt | torch.SymFloat | torch.SymBool):
                _warn(_name_of(node), problem)
    return found


def _name_of(node: fx.Node) -> str:
    # AOTAutograd wraps an op that changes its arguments, or has an effect.
    wrapped = (x for x in node.args if isinstance(x, torch._ops.OpOverload))
    return str(next(wrapped, node.target))


def _warn(what: str, why: str) -> None:
    _log.debug("%s: %s", what, why)
    if what not in _warned:
        _warned.add(what)
        warnings.warn(
            f"isotrace cannot run {what}, so it runs in PyTorch. "
            "The logger 'isotrace' has the reason, at level DEBUG.",
            stacklevel=1,
        )
