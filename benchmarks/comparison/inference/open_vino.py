"""The inference rows in OpenVINO."""

import sys
from pathlib import Path

from comparison.inference.exported import converted
from comparison.suite import Prepared, Task

# OpenVINO reports usage over the network when it finds this module, and does without it otherwise.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


def _convert(task: Task, path: Path) -> None:
    from comparison.inference.models import model_and_inputs

    model, inputs = model_and_inputs(task)
    shapes = [list(tensor.shape) for tensor in inputs.values()]
    if task.lengths():
        shapes = [[batch, -1] for batch, _ in shapes]
    graph = openvino.convert_model(model, example_input=tuple(inputs.values()), input=shapes)
    for port, name in zip(graph.inputs, inputs, strict=True):
        port.get_tensor().set_names({name})
    openvino.save_model(graph, path, compress_to_fp16=False)


def prepare(task: Task) -> Prepared:
    settings = {
        # Left alone, it drops to bf16 on processors that have it.
        "INFERENCE_PRECISION_HINT": task.settings.get("compute", "f32"),
        "INFERENCE_NUM_THREADS": task.threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
    model = openvino.Core().compile_model(converted(task, "model.xml", _convert), "CPU", settings)
    request = model.create_infer_request()
    inputs = {n: task.tensors[n] for port in model.inputs for n in port.names if n in task.tensors}
    result = request.infer(inputs)[0]
    if lengths := task.lengths():

        def call() -> object:
            length = next(lengths)
            return request.infer({n: a[:, :length] for n, a in inputs.items()}, share_outputs=True)

        return Prepared(result, call)
    # The request keeps its copy of the inputs.
    return Prepared(result, lambda: request.infer(share_outputs=True))
