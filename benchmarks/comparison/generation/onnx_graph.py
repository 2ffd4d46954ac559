"""Writes the decoders with ONNX Runtime's own fused operators, which an export would not reach."""

from pathlib import Path

import numpy as np

import onnx
from comparison.generation.checkpoints import CAPACITY, Checkpoint, Floats
from comparison.suite import Array
from onnx import TensorProto, helper, numpy_helper


def _rounded(weight: Floats) -> tuple[Array, Floats]:
    """Signed bytes, and a scale for each run along the last axis."""
    scales = np.maximum(np.abs(weight).max(-1), 1e-30) / 127
    return np.rint(weight / scales[..., None]).astype(np.int8), scales


def _unsigned(weight: Floats, bits: int) -> tuple[Array, Floats]:
    """The same with an offset of half the range, and for 4 bits as its own quantiser rounds."""
    if bits == 8:
        signed, scales = _rounded(weight)
        return signed.view(np.uint8) ^ np.uint8(128), scales
    extremes = np.take_along_axis(weight, np.abs(weight).argmax(-1)[..., None], -1)
    steps = np.where(extremes == 0, 1, extremes / -8).astype(np.float32)
    halves = np.clip(np.rint(weight / steps) + 8, 0, 15).astype(np.uint8)
    return halves[..., ::2] | halves[..., 1::2] << 4, steps[..., 0]


class Graph:
    """`storage` is "f32", "int4", or int8 with a scale for each of the "blocks" or "channels"."""

    def __init__(self, model: Checkpoint, storage: str) -> None:
        self._model = model
        self._storage = storage
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._rotation = [] if model.is_gpt2 else self._rotary_tables()

    def _name(self, operand: str | Array) -> str:
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(operand, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def op(self, kind: str, *inputs: str | Array, more: tuple[str, ...] = (), **a: object) -> str:
        """Gives the name of the first result. `more` names the others."""
        result = f"v{len(self.nodes)}"
        domain = "" if onnx.defs.has(kind) or kind.startswith("Simplified") else "com.microsoft"
        names = list(map(self._name, inputs))
        self.nodes.append(helper.make_node(kind, names, [result, *more], domain=domain, **a))
        return result

    def _rotary_tables(self) -> list[str]:
        half = self._model.head_width // 2
        rates = self._model.config["rope_theta"] ** (-np.arange(half) / half)
        angles = np.outer(np.arange(CAPACITY), rates)
        return [self._name(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]

    def dense(self, x: str, *names: str, is_head: bool = False) -> str:
        """The layers' results side by side."""
        weights = self._model.weights
        weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        bias = [weights[key] for name in names if (key := f"{name}.bias") in weights]
        rows, depth = weight.shape
        if self._storage == "channels":
            values, scales = _rounded(weight)
            return self.op("DynamicQuantizeMatMul", x, values.T, scales, "", *bias)
        if self._storage != "f32":
            # The other engines keep the head wider too. In 4 bits, GPT-2's logits are mostly noise.
            is_narrow = self._storage == "int4" and not is_head
            bits, block = (4, 32) if is_narrow else (8, int(np.gcd(depth, 128)))
            unsigned, scales = _unsigned(weight.reshape(rows, -1, block), bits)
            # Level 4 rounds the activations to int8 too.
            form = {"K": depth, "N": rows, "bits": bits, "block_size": block, "accuracy_level": 4}
            return self.op("MatMulNBits", x, unsigned, scales, "", "", *bias, more=(), **form)
        product = self.op("MatMul", x, weight.T)
        return self.op("Add", product, *bias) if bias else product

    def norm(self, name: str, x: str, branch: str | None) -> tuple[str, str]:
        """The norm of x + branch, and that sum."""
        model = self._model
        kind = "LayerNormalization" if model.is_gpt2 else "SimplifiedLayerNormalization"
        affine = [
            model.weights[k] for p in ("weight", "bias") if (k := f"{name}.{p}") in model.weights
        ]
        if branch is None:
            return self.op(kind, x, *affine, epsilon=model.epsilon), x
        more = ("", "", f"{name}.sum")
        return self.op(f"Skip{kind}", x, branch, *affine, more=more, epsilon=model.epsilon), more[2]

    def attend(self, layer: int, packed: str) -> str:
        caches = [f"keys{layer}", f"values{layer}"]
        return self.op(
            "GroupQueryAttention",
            *(packed, "", "", *caches, "last", "total", *self._rotation),
            more=tuple(f"new_{cache}" for cache in caches),
            num_heads=self._model.heads,
            kv_num_heads=self._model.key_heads,
            do_rotary=int(bool(self._rotation)),
        )

    def needed(self, layer: int, x: str) -> str:
        """After the last attention, only the last position matters."""
        if layer + 1 < self._model.layers:
            return x
        return self.op("Gather", x, np.array([-1]), axis=1)


def _gpt2(graph: Graph, model: Checkpoint) -> str:
    x = graph.op("Gather", model.weights["wte.weight"], "ids")
    x = graph.op("Add", x, graph.op("Gather", model.weights["wpe.weight"], "positions"))
    branch = None
    for layer in range(model.layers):
        at = f"h.{layer}."
        normed, x = graph.norm(at + "ln_1", x, branch)
        attended = graph.needed(layer, graph.attend(layer, graph.dense(normed, at + "attn.c_attn")))
        branch = graph.dense(attended, at + "attn.c_proj")
        normed, x = graph.norm(at + "ln_2", graph.needed(layer, x), branch)
        hidden = graph.op("FastGelu", graph.dense(normed, at + "mlp.c_fc"))
        branch = graph.dense(hidden, at + "mlp.c_proj")
    return graph.dense(graph.norm("ln_f", x, branch)[0], "wte", is_head=True)


def _llama(graph: Graph, model: Checkpoint) -> str:
    x = graph.op("Gather", model.weights["embed_tokens.weight"], "ids")
    branch = None
    for layer in range(model.layers):
        at = f"layers.{layer}."
        normed, x = graph.norm(at + "input_layernorm", x, branch)
        packed = graph.dense(normed, *(f"{at}self_attn.{part}_proj" for part in "qkv"))
        attended = graph.needed(layer, graph.attend(layer, packed))
        branch = graph.dense(attended, at + "self_attn.o_proj")
        normed, x = graph.norm(at + "post_attention_layernorm", graph.needed(layer, x), branch)
        gate = graph.op("QuickGelu", graph.dense(normed, at + "mlp.gate_proj"), alpha=1.0)
        hidden = graph.op("Mul", gate, graph.dense(normed, at + "mlp.up_proj"))
        branch = graph.dense(hidden, at + "mlp.down_proj")
    return graph.dense(graph.norm("norm", x, branch)[0], "embed_tokens", is_head=True)


def write(path: Path, folder: str, storage: str) -> None:
    model = Checkpoint(folder)
    graph = Graph(model, storage)
    logits = (_gpt2 if model.is_gpt2 else _llama)(graph, model)

    value = helper.make_tensor_value_info
    caches = [f"{part}{layer}" for layer in range(model.layers) for part in ("keys", "values")]
    cache_type = TensorProto.FLOAT, [1, model.key_heads, CAPACITY, model.head_width]
    inputs = [
        value("ids", TensorProto.INT64, [1, "n"]),
        value("positions", TensorProto.INT64, ["n"]),
        value("last", TensorProto.INT32, [1]),
        value("total", TensorProto.INT32, []),
        *(value(cache, *cache_type) for cache in caches),
    ]
    outputs = [
        value(logits, TensorProto.FLOAT, [1, 1, model.config["vocab_size"]]),
        *(value(f"new_{cache}", *cache_type) for cache in caches),
    ]
    whole = helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.constants)
    versions = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(whole, opset_imports=versions, ir_version=10), path)
