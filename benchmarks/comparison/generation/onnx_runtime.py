"""The generation rows in ONNX Runtime, with each cache bound as both an input and a result."""

import numpy as np
from onnxruntime import InferenceSession, OrtValue, SessionOptions

from comparison.generation import onnx_graph
from comparison.generation.checkpoints import Floats, cached
from comparison.generation.engine import prepare_row
from comparison.suite import Array, Prepared, Task


def prepare(task: Task, int8_storage: str = "blocks") -> Prepared:
    storage = {"int8": int8_storage, "int4": "int4"}.get(task.settings["precision"], "f32")
    path = cached(onnx_graph.write, "model.onnx", task.settings["folder"], storage)
    options = SessionOptions()
    options.intra_op_num_threads = task.threads
    session = InferenceSession(path, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    outputs = {value.name: np.zeros(value.shape, np.float32) for value in session.get_outputs()}
    for name, array in outputs.items():
        value = OrtValue.ortvalue_from_numpy(array)
        binding.bind_ortvalue_output(name, value)
        if name.startswith("new_"):
            binding.bind_ortvalue_input(name.removeprefix("new_"), value)

    def feed(ids: Array, start: int) -> Floats:
        total = start + len(ids)
        inputs: dict[str, Array] = {
            "ids": ids[None],
            "positions": np.arange(start, total),
            "last": np.array([total - 1], np.int32),
            "total": np.array(total, np.int32),
        }
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        session.run_with_iobinding(binding)
        return next(iter(outputs.values())).ravel()

    return prepare_row(task, feed, {"weights": storage})


def prepare_dynamic(task: Task) -> Prepared:
    """The form that its `quantize_dynamic` gives, which is quicker to run and less exact."""
    return prepare(task, "channels")
