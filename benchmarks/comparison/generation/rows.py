"""Makes the rows of the generation suite and of its studies."""

import numpy as np

from comparison.generation.checkpoints import CAPACITY, TEXT, folder_of, token_ids
from comparison.suite import Arrays, Row

PROMPT = 128
OUR_OPTIONS = {"int8": {"compute": "int8"}, "int4": {"compute": "int8", "weights": "int4"}}


def row(model: str, precision: str, context: int, count: int, **settings: str) -> Row:
    """Feeds `count` tokens of the text, repeated if need be, after the `context` before them."""

    def tensors(_: np.random.Generator) -> Arrays:
        ids = np.resize(token_ids(model, TEXT), context + count)
        return {"context": ids[:context], "ids": ids[context:]}

    fixed = {"precision": precision, "capacity": str(CAPACITY), "job": "feed"}
    fixed |= OUR_OPTIONS.get(precision, {}) | settings
    name = f"{model}/{precision}/{'decode' if count == 1 else 'prompt'}"
    return Row(
        name, tensors, lambda: fixed | {"folder": folder_of(model, precision)}, relative=True
    )
