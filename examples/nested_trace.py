"""A trace begun inside another trace leaves no mark on it: nested_trace.cc, in Python."""

import sys
from typing import Any

import isotrace
from isotrace import Tensor


class TraceEachExpand(isotrace.FunctionMode):
    def handle(self, call: isotrace.OpCall) -> Any:
        if call.name == "expand":
            inner = isotrace.trace_call(call, "real")
            print(f"The mode traced this call:\n{inner.text()}\nThe outer graph:", file=sys.stderr)
        return call.dispatch()


def func(a: Tensor, b: Tensor) -> Any:
    return b.expand(1, a.shape[0], b.shape[-1])


a = isotrace.ops.arange(12, dtype=isotrace.float32).reshape(3, 4)
b = isotrace.tensor([1.0, 2, 3, 4])
with TraceEachExpand():
    print(isotrace.make_fx(func, "symbolic")(a, b), end="")
