"""Cuts an archive of many samples into one for each, so that each has a verdict of its own."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from opinfo.cache import Export, Outputs, Sample

Json = Any

_VALUE_TABLES = ("tensor_values", "sym_int_values", "sym_bool_values", "sym_float_values")
_LEAF: Json = {"type": None, "context": None, "children_spec": []}


@dataclass
class Case:
    """One sample's graph."""

    sample: Sample
    # What PyTorch computes from the graph.
    results: list[Outputs]
    # As in "aten.add.Tensor".
    ops: set[str]
    files: dict[str, bytes]

    def archive(self) -> bytes:
        """The files as a .pt2 archive."""
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for name, content in self.files.items():
                archive.writestr(name, content)
        return data.getvalue()


def _names(value: Json) -> Iterator[str]:
    """The values of the graph that an argument or a signature's entry mentions."""
    if isinstance(value, list):
        for item in value:
            yield from _names(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("name", "as_name"):
                yield item
            elif key != "as_graph":
                yield from _names(item)


def _mentioned(node: Json) -> list[str]:
    return list(_names([[argument["arg"] for argument in node["inputs"]], node["outputs"]]))


def _shared(module: Json) -> set[str]:
    """The values that several samples may use: weights, and the tokens that order effects."""
    weights = [spec for spec in module["signature"]["input_specs"] if "user_input" not in spec]
    effects = [node for node in module["graph"]["nodes"] if node["target"].endswith("with_effects")]
    return set(_names([weights, [node["outputs"][0] for node in effects]]))


def _targets(value: Json) -> Iterator[str]:
    for node in value:
        yield node["target"].removeprefix("torch.ops.")
        for argument in node["inputs"]:
            if "as_graph" in argument["arg"]:
                yield from _targets(argument["arg"]["as_graph"]["graph"]["nodes"])


def _connected(mentions: list[list[str]]) -> dict[str, set[str]]:
    """For each value, all those that a chain of nodes joins it to. Samples share none."""
    groups: dict[str, set[str]] = {}
    for mentioned in mentions:
        parts = [groups.setdefault(name, {name}) for name in mentioned]
        largest = max(parts, key=len, default=set())
        for part in parts:
            if part is not largest:
                largest |= part
                groups.update(dict.fromkeys(part, largest))
    return groups


def _tree(children: list[Json], kind: str = "tuple", context: str = "null") -> Json:
    return {"type": f"builtins.{kind}", "context": context, "children_spec": children}


def _part(model: Json, nodes: Json, names: set[str], inputs: list[int], outputs: list[int]) -> Json:
    """The model with only these nodes, these values, and these of the user's inputs and outputs."""
    module = model["graph_module"]
    graph, signature = module["graph"], module["signature"]

    def kept(side: str, chosen: list[int]) -> list[int]:
        return [
            i
            for i, spec in enumerate(signature[f"{side}_specs"])
            if (i in chosen if f"user_{side}" in spec else not names.isdisjoint(_names(spec)))
        ]

    kept_inputs, kept_outputs = kept("input", inputs), kept("output", outputs)
    arguments = _tree([_tree([_LEAF] * len(inputs)), _tree([], "dict", "[]")])
    call = module["module_call_graph"][0]
    call_signature = {
        "in_spec": json.dumps([1, arguments]),
        "out_spec": json.dumps([1, _tree([_LEAF] * len(outputs))]),
        "forward_arg_names": [name for i in inputs for name in _names(graph["inputs"][i])],
    }
    graph_part = {
        "inputs": [graph["inputs"][i] for i in kept_inputs],
        "outputs": [graph["outputs"][i] for i in kept_outputs],
        "nodes": nodes,
    } | {
        table: {name: graph[table][name] for name in names if name in graph[table]}
        for table in _VALUE_TABLES
    }
    module_part = {
        "graph": graph | graph_part,
        "signature": {
            "input_specs": [signature["input_specs"][i] for i in kept_inputs],
            "output_specs": [signature["output_specs"][i] for i in kept_outputs],
        },
        "module_call_graph": [call | {"signature": call["signature"] | call_signature}],
    }
    return model | {"graph_module": module | module_part}


def split(export: Export, samples: dict[int, Sample]) -> Iterator[Case]:
    """The nodes stay as PyTorch wrote them, but for their notes on where they came from."""
    with zipfile.ZipFile(io.BytesIO(export.archive)) as archive:
        files = {
            name: archive.read(name) for name in archive.namelist() if "/sample_inputs/" not in name
        }
    model_name = next(name for name in files if name.endswith("/models/model.json"))
    model = json.loads(files[model_name])
    graph, signature = model["graph_module"]["graph"], model["graph_module"]["signature"]
    shared = _shared(model["graph_module"])
    mentions = [
        [name for name in _mentioned(node) if name not in shared] for node in graph["nodes"]
    ]
    groups = _connected(mentions)

    all_inputs = (i for i, spec in enumerate(signature["input_specs"]) if "user_input" in spec)
    all_outputs = (i for i, spec in enumerate(signature["output_specs"]) if "user_output" in spec)
    for index, results in zip(export.samples, export.results, strict=True):
        sample = samples[index]
        inputs = list(islice(all_inputs, len(sample.inputs)))
        outputs = list(islice(all_outputs, len(sample.expected)))
        ends = [graph["inputs"][i] for i in inputs] + [graph["outputs"][i] for i in outputs]
        names = set().union(*(groups.get(name, {name}) for name in _names(ends)))
        nodes = [
            node | {"metadata": {}}
            for node, mentioned in zip(graph["nodes"], mentions, strict=True)
            if not names.isdisjoint(mentioned)
        ]
        names.update(name for node in nodes for name in _mentioned(node))
        text = json.dumps(_part(model, nodes, names, inputs, outputs))
        yield Case(sample, results, set(_targets(nodes)), files | {model_name: text.encode()})
