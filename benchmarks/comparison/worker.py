"""A rival's process. ours/worker.cc is its counterpart, and answers the same requests.

Requests and replies are JSON objects, one a line:

    {"prepare": ROW, "tensors": FILE, "settings": {...}, "result": FILE} -> facts about the row
    {"time": "call", "calls": N} -> {"seconds": [one for each call]}

Only the latest row is kept. "empty_call" can be timed too, where the facts' "offers" lists it.
"""

import json
import os
import pkgutil
import sys
import time
from collections.abc import Callable

import numpy as np
from safetensors.numpy import load_file, save_file

from comparison.suite import Engine, Task


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    del result
    return seconds


def serve(engine_name: str, threads: int) -> None:
    # Libraries print to standard output, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    engine: Engine = pkgutil.resolve_name(f"comparison.{engine_name}")
    calls: dict[str, Callable[[], object]] = {}
    for line in sys.stdin:
        request = json.loads(line)
        if row := request.get("prepare"):
            calls.clear()
            tensors = load_file(request["tensors"])
            prepared = engine(Task(row, tensors, request["settings"], threads))
            save_file({"result": np.asarray(prepared.result, order="C")}, request["result"])
            calls = {n: c for n in ("call", "empty_call") if (c := getattr(prepared, n))}
            reply = prepared.facts | {"offers": list(calls)}
        else:
            call = calls[request["time"]]
            reply = {"seconds": [seconds_of(call) for _ in range(request["calls"])]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
