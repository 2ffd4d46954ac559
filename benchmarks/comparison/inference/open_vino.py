"""The inference rows in OpenVINO."""

import sys
from pathlib import Path

from comparison.inference.exported import converted
from comparison.suite import Prepared, Task

# OpenVINO reports usage over the network when it finds this module, and does without it otherwise.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


def _convert(task: Task, path: Path) -> None:
    from comparison.inference.pytorch import model_and_inputs

    model, inputs = model_and_inputs(task)
    shapes = [list(tensor.shape) for tensor in inputs.values()]
    graph = openvino.convert_model(model, example_input=tuple(inputs.values()), input=shapes)
    for port, name in zip(graph.inputs, inputs, strict=True):
        port.get_tensor().set_names({name})
    openvino.save_model(graph, path, compress_to_fp16=False)


def prepare(task: Task) -> Prepared:
    settings = {
        # Left alone, it drops to bf16 on processors that have it.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": task.threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
    model = openvino.Core().compile_model(converted(task, "model.xml", _convert), "CPU", settings)
    request = model.create_infer_request()
    for port in model.inputs:
        request.get_tensor(port).data[...] = task.tensors[port.any_name]
    request.infer()
    return Prepared(
        request.get_output_tensor().data.copy(), lambda: request.infer(share_outputs=True)
    )
