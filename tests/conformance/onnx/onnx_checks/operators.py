"""What the standard's tests leave out: older versions, com.microsoft, and quantised models."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

import onnx
from onnx import helper, numpy_helper
from onnx_checks.compare import Check, against_onnx_runtime, report

RANDOM = np.random.default_rng(0)
Case = tuple[str, Check]


def normal(*shape: int) -> Any:
    return RANDOM.normal(size=shape).astype(np.float32)


def bytes_of(*shape: int) -> Any:
    return RANDOM.integers(0, 256, shape).astype(np.uint8)


def i64(*values: int) -> Any:
    return np.array(values, np.int64)


def i32(*values: Any) -> Any:
    return np.array(values, np.int32)


def f32(*values: float) -> Any:
    return np.array(values, np.float32)


def node(
    op: str,
    opset: int,
    *inputs: Any,
    outputs: Sequence[int] = (0,),
    tolerance: float = 2e-5,
    **attributes: Any,
) -> Case:
    """The first input is an argument, and the others are constants. Opset 0 is com.microsoft."""
    names = ["" if value is None else f"in{i}" for i, value in enumerate(inputs)]
    results = [f"out{i}" if i in outputs else "" for i in range(max(outputs) + 1)]
    graph = helper.make_graph(
        [
            helper.make_node(
                op, names, results, domain="" if opset else "com.microsoft", **attributes
            )
        ],
        op,
        [
            helper.make_tensor_value_info(
                "in0", helper.np_dtype_to_tensor_dtype(inputs[0].dtype), inputs[0].shape
            )
        ],
        [onnx.ValueInfoProto(name=name) for name in results if name],
        [
            numpy_helper.from_array(np.asarray(x), n)
            for n, x in zip(names[1:], inputs[1:], strict=True)
            if n
        ],
    )
    opsets = [helper.make_opsetid("", opset or 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    return f"{op}-{opset}", lambda: (against_onnx_runtime(model, [{"in0": inputs[0]}]), tolerance)


def older() -> Iterator[Case]:
    x = normal(2, 3, 5, 6)
    yield node("Clip", 7, x, min=-0.5)
    yield node("Pad", 7, x, pads=[0, 0, 1, -1, 0, 0, 2, 1], value=3.0)
    yield node("Pad", 7, x, pads=[0, 0, 1, 2, 0, 0, 3, 0], mode="reflect")
    yield node("Slice", 9, x, starts=[1, -4], ends=[100, -1], axes=[3, 2])
    yield node(
        "Slice", 11, x, i64(-1, -100, 100), i64(-(2**63), -100, 0), i64(3, 1, 2), i64(-2, -1, -1)
    )
    yield node("Split", 11, x, outputs=(0, 1), axis=3, split=[2, 4])
    yield node("Squeeze", 11, x[:1], axes=[0])
    yield node("Unsqueeze", 11, x, axes=[-1, 0])
    yield node("TopK", 9, x, outputs=(0, 1), k=2, axis=2)
    yield node("Dropout", 7, x, ratio=0.3)
    yield node("BatchNormalization", 7, x, *np.abs(normal(4, 3, 5, 6)), spatial=0)
    yield node("Upsample", 7, x, scales=[1.0, 1.0, 2.0, 1.5])
    yield node("Upsample", 9, x, f32(1, 1, 2, 3), mode="linear")
    yield node("Resize", 10, x, f32(1, 1, 0.6, 0.7))
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        yield node(op, 11, x, axis=2)
    for op in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"):
        yield node(op, 11, x, axes=[1, -1], keepdims=0)


def windows() -> Iterator[Case]:
    x, w = normal(2, 4, 7, 10), normal(4, 2, 3, 2)
    for pad in ({"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"pads": [0, 1, 2, 0]}):
        yield node("Conv", 17, x, w, normal(4), group=2, strides=[2, 3], **pad)
        yield node("ConvTranspose", 17, x, w, normal(2), strides=[2, 2], **pad)
        for op in ("MaxPool", "AveragePool", "LpPool"):
            yield node(op, 19, x, kernel_shape=[3, 2], strides=[2, 2], **pad)
    for pads in ([1, 1, 1, 1], [0, 1, 1, 0]):
        both: dict[str, Any] = {
            "kernel_shape": [3, 3],
            "strides": [2, 2],
            "ceil_mode": 1,
            "pads": pads,
        }
        yield node("AveragePool", 19, x, count_include_pad=1, **both)
        yield node("MaxPool", 19, x, outputs=(0, 1), storage_order=1, **both)
    transforms = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    for mode in ("nearest", "linear", "cubic"):
        for transform in transforms:
            how: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": transform}
            yield node("Resize", 19, x, None, f32(1, 1, 2, 3), **how)
            yield node("Resize", 19, x, None, None, i64(2, 4, 1, 13), **how)


def recurrent() -> Iterator[Case]:
    for op, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        inputs = [
            normal(5, 3, 4),
            normal(2, gates * 6, 4),
            normal(2, gates * 6, 6) / 2,
            normal(2, gates * 12),
            i32(5, 2, 4),
            normal(2, 3, 6),
        ]
        layer = partial(node, op, 14, outputs=(0, 1), hidden_size=6, direction="bidirectional")
        yield layer(*inputs)
        if op == "GRU":
            yield layer(*inputs, linear_before_reset=1, clip=0.7)
        if op == "LSTM":
            yield layer(*inputs, normal(2, 3, 6), normal(2, 18), input_forget=1)
            yield layer(
                *inputs,
                activations=["HardSigmoid", "Softsign", "Tanh"] * 2,
                activation_alpha=[0.3, 0.1],
                activation_beta=[0.4, 0.6],
            )


def transformers() -> Iterator[Case]:
    x, g, b = normal(2, 3, 32), normal(32), normal(32)
    yield node("Gelu", 0, x)
    yield node("QuickGelu", 0, x)
    yield node("BiasGelu", 0, x, b)
    yield node("FastGelu", 0, x, b)
    yield node("FusedMatMul", 0, x, normal(5, 32), transB=1, alpha=0.5)
    yield node("SimplifiedLayerNormalization", 17, x, g)
    yield node("SkipLayerNormalization", 0, x, -x[::-1], g, b, g, outputs=(0, 3))
    yield node("SkipSimplifiedLayerNormalization", 0, x, -x[::-1], g, b, outputs=(0, 3))
    ids, mask = i32([1, 2, 3], [4, 0, 0]), i32([1, 1, 1], [1, 0, 0])
    yield node(
        "EmbedLayerNormalization", 0, ids, ids % 2, *normal(3, 5, 32), g, b, mask, outputs=(0, 1)
    )

    projection = (x, normal(32, 96) / 6, normal(96))
    for padding in (None, mask, i32(3, 2), i32(3, 3, 0, 1)):
        yield node("Attention", 0, *projection, padding, None, normal(1, 2, 3, 3), num_heads=2)
    yield node(
        "Attention",
        0,
        *projection,
        None,
        normal(2, 2, 2, 4, 16),
        outputs=(0, 1),
        num_heads=2,
        unidirectional=1,
    )
    yield node(
        "MultiHeadAttention", 0, x, *normal(2, 2, 3, 32), normal(96), mask, num_heads=2, scale=0.1
    )
    yield node("MultiHeadAttention", 0, x, *normal(2, 2, 2, 5, 16), num_heads=2)
    yield node(
        "MultiHeadAttention",
        0,
        x,
        *normal(2, 2, 3, 32),
        None,
        None,
        None,
        *normal(2, 2, 2, 4, 16),
        outputs=(0, 1, 2),
        num_heads=2,
        unidirectional=1,
    )

    tables = normal(2, 12, 8)
    for interleaved in (0, 1):
        yield node("RotaryEmbedding", 0, x, i64(2), *tables, interleaved=interleaved)
        yield node(
            "RotaryEmbedding",
            0,
            x,
            ids.astype(np.int64),
            *tables[..., :4],
            interleaved=interleaved,
            num_heads=2,
            rotary_embedding_dim=8,
        )
    grouped = partial(node, "GroupQueryAttention", 0, num_heads=4, kv_num_heads=2)
    for options in (
        {},
        {"do_rotary": 1},
        {"local_window_size": 2, "softcap": 2.0},
        {"smooth_softmax": 1},
    ):
        rotary = tables if "do_rotary" in options else ()
        # A prompt, a step with the cache full or with room, and a further prompt.
        for batch, length, past, ends in (
            (2, 3, 0, (3, 3)),
            (2, 1, 4, (5, 5)),
            (2, 1, 9, (5, 3)),
            (1, 3, 4, (7,)),
        ):
            cache = normal(2, batch, 2, past, 16)
            # What lies past a sequence's end is unspecified.
            cache *= np.arange(past)[:, None] < i32(*ends)[:, None, None, None] - length
            lengths = (i32(*ends) - 1, np.int32(max(ends)))
            yield grouped(
                normal(batch, length, 64),
                *normal(2, batch, length, 32),
                *cache,
                *lengths,
                *rotary,
                outputs=(0, 1, 2),
                **options,
            )
    yield grouped(normal(1, 3, 128), None, None, None, None, i32(2), np.int32(3), outputs=(0, 1, 2))


def low_bits() -> Iterator[Case]:
    for bits, depth in ((4, 64), (4, 40), (8, 64), (2, 64)):
        weights = (normal(3, depth), bytes_of(48, 2, 4 * bits), normal(96))
        for zero in (None, bytes_of(48 * ((2 * bits + 7) // 8))):
            yield node(
                "MatMulNBits",
                0,
                *weights,
                zero,
                None,
                normal(48),
                K=depth,
                N=48,
                bits=bits,
                block_size=32,
            )
    for bits in (4, 8):
        blocks = 32 // bits
        for zero in (None, bytes_of(6, blocks * bits // 8)):
            yield node(
                "GatherBlockQuantized",
                0,
                bytes_of(6, 64),
                i64(5, -2, 0),
                normal(6, blocks),
                zero,
                bits=bits,
                block_size=16,
            )
    matrix = (bytes_of(64, 40).view(np.int8), np.abs(normal(40)))
    yield node("DynamicQuantizeMatMul", 0, normal(3, 64), *matrix)
    yield node(
        "MatMulIntegerToFloat", 0, bytes_of(3, 64), matrix[0], f32(0.1), matrix[1], np.uint8(7)
    )


def quantized(how: str) -> tuple[float, float]:
    """A small CNN from ONNX Runtime's quantisers. Each rounding may differ by a step."""
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        net (float[n, 32, 8, 8] x) => (float[n, 40] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, w, b)
            r = Relu(a)
            s = Add(r, x)
            g = Sigmoid(s)
            m = Mul(s, g)
            p = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (m)
            c = Concat <axis = 1> (p, p)
            q = GlobalAveragePool(c)
            f = Flatten(q)
            h = MatMul(f, u)
            y = Gemm <transB = 1> (h, v, e)
        }""")
    shapes = {"w": (32, 32, 3, 3), "b": (32,), "u": (64, 64), "v": (40, 64), "e": (40,)}
    model.graph.initializer.extend(
        numpy_helper.from_array(normal(*shape) / 8, name) for name, shape in shapes.items()
    )
    samples = [{"x": normal(batch, 32, 8, 8)} for batch in (1, 4)]

    class Samples(quantization.CalibrationDataReader):
        get_next = staticmethod(partial(next, iter(samples), None))

    with tempfile.TemporaryDirectory() as folder:
        path, types = Path(folder) / "model.onnx", quantization.QuantType
        if how == "dynamic":
            quantization.quantize_dynamic(model, path, weight_type=types.QUInt8)
        else:
            form = (
                quantization.QuantFormat.QOperator
                if how == "operators"
                else quantization.QuantFormat.QDQ
            )
            weights = types.QInt4 if how == "qdq-int4" else types.QInt8
            quantization.quantize_static(
                model,
                path,
                Samples(),
                form,
                per_channel=True,
                activation_type=types.QUInt8,
                weight_type=weights,
            )
        return against_onnx_runtime(path, samples), 2e-2


def main(wanted: Callable[[str], bool]) -> bool:
    cases = [*older(), *windows(), *recurrent(), *transformers(), *low_bits()]
    checks = {f"{name} #{i}": check for i, (name, check) in enumerate(cases)}
    checks |= {
        f"quantized-{how}": partial(quantized, how)
        for how in ("dynamic", "operators", "qdq", "qdq-int4")
    }
    return report(checks, wanted)
