"""What the generation suite measures besides its rows."""

import dataclasses
import statistics
from pydoc_data.topics import topics

import numpy as np

from comparison.generation.checkpoints import TEXT, folder_of, token_ids
from comparison.generation.pytorch import expected
from comparison.generation.rows import PROMPT, row
from comparison.process import ComparisonError
from comparison.suite import OURS, Facts, Row, Start

PROMPTS = (
    "The ferry to the island leaves",
    "def mean(values):\n",
    "Question: Why is the sea salty?\nAnswer:",
    "A",
    TEXT.partition("\n")[0],
)
GREEDY_TOKENS = 64
POSITIONS = (16, 1000)
ROUNDS = 15
# Of perplexity: so many passages, of so many tokens.
PASSAGES = (16, 512)


def greedy(model: str, start: Start) -> Facts:
    """Fails unless every token is that of transformers."""
    prompts = [token_ids(model, text) for text in PROMPTS]
    tensors = {f"prompt{i}": ids for i, ids in enumerate(prompts)}
    job = row(model, "f32", 0, 0, job="greedy", tokens=str(GREEDY_TOKENS))
    # The checkpoint as it is published, which may be narrower than the arithmetic.
    settings = job.make_settings() | {"folder": folder_of(model, "published")}
    ours = start(Row(job.name, lambda _: dict(tensors), lambda: settings)).result
    for text, ids, tokens in zip(PROMPTS, prompts, ours, strict=True):
        theirs = expected(folder_of(model, "f32"), "greedy", ids, GREEDY_TOKENS)
        if not np.array_equal(tokens, theirs):
            raise ComparisonError(f"{model}: after {text!r} we give\n{tokens}\nand not\n{theirs}")
    return {"prompts": len(prompts), "tokens equal to those of transformers": ours.size}


def perplexity(model: str, start: Start) -> Facts:
    """On passages spread over Python's language reference, which every Python has."""
    count, length = PASSAGES
    prose = " ".join(" ".join(dict.fromkeys(topics.values())).split())
    every = token_ids(model, prose)
    ids = every[: len(every) // count * count].reshape(count, -1)[:, :length].copy()

    def measure(precision: str, engine: str = OURS) -> float:
        job = row(model, precision, 0, 0, job="perplexity")
        job = dataclasses.replace(job, make_tensors=lambda _: {"ids": ids})
        return float(start(job, engine).result.item())

    f32 = measure("f32")
    others = {
        "int8": measure("int8"),
        "Q8_0": measure("int8", "llama.cpp"),
        "int4": measure("int4"),
        "Q4_0": measure("int4", "llama.cpp"),
        "Q4_K_M": measure("int4", "llama.cpp-k"),
    }
    return {
        "tokens": ids.size,
        "transformers": float(expected(folder_of(model, "f32"), "perplexity", ids).item()),
        "f32": f32,
        **{f"{name}, %": 100 * (value / f32 - 1) for name, value in others.items()},
    }


def steps(model: str, precision: str, start: Start) -> Facts:
    """Times a step at three positions, in turns with a bare read of the weights' size."""
    workers = {p: start(row(model, precision, p, 1, profile="")) for p in (*POSITIONS, PROMPT)}
    size = str(workers[PROMPT].facts["packed_weight_bytes"])
    reader = start(row(model, precision, 0, 0, job="read", bytes=size))
    passes = int(str(reader.facts["passes"]))
    times: dict[int, list[float]] = {position: [] for position in workers}
    reads = []
    for _ in range(ROUNDS):
        reads.append(statistics.median(reader.process.seconds(3)) / passes)
        for position, worker in workers.items():
            times[position].append(statistics.median(worker.process.seconds(5)))

    facts: Facts = {
        "weights, MB": int(size) / 1e6,
        "read, GB/s": int(size) / statistics.median(reads) / 1e9,
    }
    for position in sorted(workers):
        shares = [read / step for read, step in zip(reads, times[position], strict=True)]
        ms = statistics.median(times[position]) * 1e3
        facts[f"ms at {position}"] = ms
        if position in POSITIONS:
            attention = float(str(workers[position].facts["attention_share"]))
            facts[f"attention's ms at {position}"] = ms * attention
        if position != POSITIONS[-1]:
            facts[f"% of the bound at {position}"] = 100 * statistics.median(shares)
    return facts


def memory(model: str, start: Start) -> Facts:
    """Resident memory, mapped files aside, while one text grows token by token."""
    first, last = POSITIONS
    process = start(row(model, "int8", first - 1, 1, job="append")).process
    before = process.anonymous_mib()
    process.seconds(last - first)
    return {f"MiB at {first}": before, f"MiB at {last}": process.anonymous_mib()}
