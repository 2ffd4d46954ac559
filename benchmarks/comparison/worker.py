"""A rival's process. ours/worker.cc is its counterpart, and answers the same requests.

Requests and replies are JSON objects, one a line:

    {"prepare": ROW, "tensors": FILE, "settings": {...}, "result": FILE} -> facts about the row
    {"time": ROW, "calls": N}                                            -> {"seconds": median}
"""

import json
import os
import pkgutil
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from safetensors.numpy import load_file, save_file

from comparison.suite import Engine, Task


def median_seconds(call: Callable[[], object], calls: int) -> float:
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def serve(engine_name: str, threads: int) -> None:
    # Libraries print to standard output, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    engine: Engine = pkgutil.resolve_name(f"comparison.{engine_name}")
    calls: dict[str, Callable[[], object]] = {}
    for line in sys.stdin:
        request = json.loads(line)
        if row := request.get("prepare"):
            tensors = load_file(request["tensors"])
            prepared = engine(Task(row, tensors, request["settings"], threads))
            save_file({"result": np.ascontiguousarray(prepared.result)}, request["result"])
            calls[row] = prepared.call
            reply = prepared.facts
        else:
            reply = {"seconds": median_seconds(calls[request["time"]], request["calls"])}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
