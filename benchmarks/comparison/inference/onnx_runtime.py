"""The inference rows in ONNX Runtime."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

import onnx
from comparison.inference.exported import converted, export_onnx
from comparison.suite import Array, Arrays, Facts, Prepared, Task

TRANSFORMERS = {"encoder": "bert", "minilm": "bert", "bert": "bert", "gpt2": "gpt2"}


def _export(task: Task, path: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    from comparison.inference.models import model_and_inputs

    export_onnx(task, path)
    if kind := TRANSFORMERS.get(task.model):
        config = next(model_and_inputs(task, attention="eager")[0].children()).config
        fused = optimize_model(
            str(path), kind, config.num_attention_heads, config.hidden_size, opt_level=0
        )
        fused.save_model_to_file(str(path))
    elif kind := task.settings.get("transformer"):
        optimize_model(str(path), kind, opt_level=0).save_model_to_file(str(path))


def _quantize(task: Task, path: Path) -> None:
    """With a scale for each channel and exact lookups, which gives it its least error."""
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(
        converted(task, "model.onnx", _export),
        path,
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def _open(model: Path | bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def bound(session: onnxruntime.InferenceSession, inputs: Arrays) -> Callable[[], object]:
    """A call with bound tensors, which keeps most of Python's cost out of it."""
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    (output,) = session.get_outputs()
    result = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros_like(session.run(None, inputs)[0]))
    binding.bind_ortvalue_output(output.name, result)

    def call() -> object:
        session.run_with_iobinding(binding)
        # The binding holds these by address alone.
        return inputs, result

    return call


def one_op(op: str, example: Array, threads: int) -> onnxruntime.InferenceSession:
    """From x to y, both like `example` and in f32."""
    x, y = (
        onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, example.shape) for n in "xy"
    )
    graph = onnx.helper.make_graph([onnx.helper.make_node(op, "x", "y")], "g", [x], [y])
    model = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    return _open(model.SerializeToString(), threads)


def _empty_call(threads: int) -> Callable[[], object]:
    """All of Python's cost, and also the runtime's own cost for any call."""
    x = np.zeros(1, np.float32)
    return bound(one_op("Identity", x, threads), {"x": x})


def prepare(task: Task) -> Prepared:
    rounds = task.settings.get("compute") == "int8"
    path = converted(task, "model.onnx", _quantize if rounds else _export)
    start = time.perf_counter()
    session = _open(path, task.threads)
    inputs = {value.name: task.tensors[value.name] for value in session.get_inputs()}
    result: Array = session.run(None, inputs)[0]
    facts: Facts = {"start_seconds": time.perf_counter() - start}

    if lengths := task.lengths():

        def call() -> object:
            length = next(lengths)
            return session.run(None, {name: array[:, :length] for name, array in inputs.items()})

        return Prepared(result, call)
    empty = _empty_call(task.threads) if task.model == "mlp" else None
    return Prepared(result, bound(session, inputs), facts, empty)
