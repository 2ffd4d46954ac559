"""Runs a model in isotrace and in ONNX Runtime, and reports how far they are apart."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import isotrace

Inputs = Mapping[str, Any]
# Gives the error, as a share of the results' scale, and its tolerance.
Check = Callable[[], tuple[float, float]]

onnxruntime.set_default_logger_severity(4)


def session(model: Path | bytes) -> onnxruntime.InferenceSession:
    """Without its rewrites, some of which round activations that the model does not."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


def error_of(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest in any result, over that result's largest finite magnitude."""
    worst = 0.0
    for ours, theirs in zip(actual, expected, strict=True):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            raise ValueError(f"{ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}")
        if not np.array_equal(ours, theirs):
            a, b = ours.astype(np.float64), theirs.astype(np.float64)
            scale = np.abs(np.nan_to_num(b, posinf=0, neginf=0)).max()
            error = np.where(a == b, 0, np.abs(a - b)).max() / scale
            worst = max(worst, float(np.nan_to_num(error, nan=np.inf)))
    return worst


def against_onnx_runtime(model: Path | bytes, inputs: Iterable[Inputs]) -> float:
    """One load serves all of `inputs`."""
    ours, theirs = isotrace.load(model), session(model)
    return max(error_of(as_list(ours(**each)), theirs.run(None, dict(each))) for each in inputs)


class Skipped(Exception):
    """The fault is not ours, and there is nothing to compare."""


def report(checks: Mapping[str, Check], wanted: Callable[[str], bool]) -> bool:
    passed = failed = skipped = 0
    for name in filter(wanted, checks):
        try:
            error, tolerance = checks[name]()
            good, text = error <= tolerance, f"{error:.1e} of {tolerance:.0e}"
        except Skipped as why:
            print(f"{name:44} skipped: {' '.join(str(why).split())[:150]}", flush=True)
            skipped += 1
            continue
        except Exception as why:
            good, text = False, f"{type(why).__name__}: {str(why)[:700]}"
        print(f"{name:44} {'' if good else 'FAILED '}{text}", flush=True)
        passed, failed = passed + good, failed + (not good)
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return failed == 0 and passed > 0
