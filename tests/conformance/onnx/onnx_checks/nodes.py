"""The standard's node tests, as the onnx package makes them, with its own tolerances."""

import multiprocessing
import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import isotrace
import onnx
from onnx import TensorProto, numpy_helper

# The dtypes of NumPy, and bfloat16.
PLAIN = {*range(1, 17)} - {TensorProto.STRING}
FLOAT8 = {17, 18, 19, 20, 24}
SECONDS = 60


@dataclass
class Case:
    name: str
    model: bytes
    kind: str
    inputs: dict[str, Any]
    outputs: list[Any]
    rtol: float
    atol: float


def _make_cases() -> Iterator[Case]:
    from onnx.backend.test.loader import load_model_tests

    def array(value: Any) -> Any:
        if isinstance(value, TensorProto):
            return numpy_helper.to_array(value)
        return np.asarray(value) if isinstance(value, np.generic) else value

    for case in load_model_tests(kind="node"):
        graph = case.model.graph
        dtypes = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
        kind = "plain" if dtypes <= PLAIN else "float8" if dtypes <= PLAIN | FLOAT8 else "other"
        inputs, outputs = ([array(value) for value in values] for values in case.data_sets[0])
        named = dict(zip((value.name for value in graph.input), inputs, strict=False))
        yield Case(
            case.name, case.model.SerializeToString(), kind, named, outputs, case.rtol, case.atol
        )


def cases() -> list[Case]:
    path = Path(os.environ["ONNX_CACHE"]) / "nodes.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_bytes(pickle.dumps(list(_make_cases())))
        path.with_suffix(".new").replace(path)
    loaded: list[Case] = pickle.loads(path.read_bytes())
    return loaded


def ours(case: Case) -> Sequence[Any]:
    results = isotrace.load(case.model)(**case.inputs)
    return [results] if len(case.outputs) == 1 else results


def onnx_runtime(case: Case) -> Sequence[Any]:
    """It gets its best chance: bf16 and float8 as raw bits, and opsets that it has not released."""
    os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(case.model)
    values = [*case.inputs.values(), *case.outputs]
    if case.kind == "other" or all(value.dtype.isbuiltin != 2 for value in values):
        results: Sequence[Any] = session.run(None, case.inputs)
        return results

    def wrapped(array: Any) -> Any:
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array, kind)

    binding, given = session.io_binding(), [np.array(x, order="C") for x in case.inputs.values()]
    results = [np.zeros_like(output) for output in case.outputs]
    for name, array in zip(case.inputs, given, strict=True):
        binding.bind_ortvalue_input(name, wrapped(array))
    for output, array in zip(session.get_outputs(), results, strict=True):
        binding.bind_ortvalue_output(output.name, wrapped(array))
    session.run_with_iobinding(binding)
    return results


def compare(actual: Any, expected: Any, case: Case) -> None:
    if isinstance(expected, list):
        assert len(actual) == len(expected), "the sequence has another length"
        for pair in zip(actual, expected, strict=True):
            compare(*pair, case)
        return
    assert actual.dtype.name == expected.dtype.name, f"{actual.dtype}, not {expected.dtype}"
    assert actual.shape == expected.shape, f"{actual.shape}, not {expected.shape}"
    if expected.dtype.kind in "biuOU":
        np.testing.assert_array_equal(actual, expected)
        return
    # The standard's runner allows bf16 two units in the last place.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    np.testing.assert_allclose(
        np.asarray(actual).astype(wide), expected.astype(wide), rtol, case.atol
    )


def verdict(engine: Callable[[Case], Sequence[Any]], case: Case) -> tuple[str, str]:
    try:
        results = engine(case)
    except Exception as error:
        return "refused", str(error)
    try:
        compare(list(results), case.outputs, case)
    except AssertionError as error:
        # The standard fixes no generator, so only one implementation can give its numbers.
        ops = {node.op_type for node in onnx.load_from_string(case.model).graph.node}
        draws = ops & {"Bernoulli", "RandomUniformLike"} or "training_dropout" in case.name
        return "random" if draws else "wrong", str(error)
    return "passed", ""


def verdicts(
    engine: Callable[[Case], Sequence[Any]], chosen: list[Case]
) -> Iterator[tuple[str, str]]:
    """In another process, which is replaced if it crashes or hangs."""

    def serve(first: int, pipe: Any) -> None:
        for case in chosen[first:]:
            pipe.send(verdict(engine, case))

    context, done = multiprocessing.get_context("fork"), 0
    while done < len(chosen):
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=serve, args=(done, writer))
        child.start()
        writer.close()
        try:
            while done < len(chosen) and reader.poll(SECONDS):
                yield reader.recv()
                done += 1
        except EOFError:
            pass
        child.kill()
        child.join()
        if done < len(chosen):
            yield "crashed", f"status {child.exitcode}"
            done += 1


def main(wanted: Callable[[str], bool]) -> bool:
    chosen = [case for case in cases() if wanted(case.name)]
    counts: Counter[tuple[str, str, str]] = Counter()
    for engine in (ours, onnx_runtime):
        for case, (outcome, why) in zip(chosen, verdicts(engine, chosen), strict=True):
            counts[engine.__name__, case.kind, outcome] += 1
            if (
                engine is ours
                and outcome != "passed"
                and (case.kind, outcome) != ("other", "refused")
            ):
                print(f"{outcome:8} {case.name}: {' '.join(why.split())[:300]}", flush=True)
    outcomes = ("passed", "refused", "random", "wrong", "crashed")
    print(f"\n{'':22}", *(f"{outcome:>8}" for outcome in outcomes))
    for kind in ("plain", "float8", "other"):
        for name in ("ours", "onnx_runtime"):
            print(
                f"{kind:8} {name:13}", *(f"{counts[name, kind, outcome]:8}" for outcome in outcomes)
            )
    return not any(
        name == "ours" and outcome in ("wrong", "crashed") for name, _, outcome in counts
    )
