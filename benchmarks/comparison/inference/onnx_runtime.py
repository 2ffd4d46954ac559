"""The inference rows in ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime

from comparison.inference.exported import converted
from comparison.suite import Prepared, Task


def _export(task: Task, path: Path) -> None:
    import torch
    from onnxruntime.transformers.optimizer import optimize_model

    from comparison.inference.pytorch import model_and_inputs

    # Its transformer optimiser recognises attention, and merges Q, K and V, only when the model
    # spells attention out and the TorchScript exporter wrote it.
    model, inputs = model_and_inputs(task, attention="eager")
    arguments = tuple(inputs.values())
    torch.onnx.export(model, arguments, path, input_names=list(inputs), dynamo=False)
    if task.model == "minilm":
        config = model.bert.config
        fused = optimize_model(
            str(path), "bert", config.num_attention_heads, config.hidden_size, opt_level=0
        )
        fused.save_model_to_file(str(path))


def prepare(task: Task) -> Prepared:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = task.threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(
        converted(task, "model.onnx", _export), options, providers=["CPUExecutionProvider"]
    )
    # Bound tensors keep most of Python's cost out of a call.
    binding = session.io_binding()
    inputs = {value.name: task.tensors[value.name] for value in session.get_inputs()}
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    (output,) = session.get_outputs()
    (first,) = session.run(None, inputs)
    result = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros_like(first))
    binding.bind_ortvalue_output(output.name, result)

    def call() -> object:
        session.run_with_iobinding(binding)
        # The binding holds these by address alone.
        return inputs, result

    call()
    return Prepared(result.numpy().copy(), call)
