"""What a generation row asks of every rival. ours/generation.cc does the same."""

from collections.abc import Callable

from comparison.generation.checkpoints import Floats
from comparison.suite import Array, Facts, Prepared, Task

# Puts tokens after the first so many in the cache, and gives the logits of what follows them.
Feed = Callable[[Array, int], Floats]


def prepare_row(task: Task, feed: Feed, facts: Facts) -> Prepared:
    """Times the feeding of `ids`, each time right after `context`."""
    context, ids = task.tensors["context"], task.tensors["ids"]
    if len(context):
        feed(context, 0)
    logits = feed(ids, len(context))
    # GPT-2's logits share an offset of about -100, which would hide errors in a relative measure.
    return Prepared(logits - logits.mean(), lambda: feed(ids, len(context)), facts)
