"""Gives random nestings of traces, modes and gradients to us and to PyTorch's make_fx.

A program is a list of steps on a growing list of values. Both sides trace it, and the outer graphs
must have the same ops and results. docs/isolation.md lists where PyTorch's does not.
"""

import contextlib
import multiprocessing
import random

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

import isotrace

# No derivative of one of these is made of another of them, or of MARK.
UNARY, BINARY = ("tanh", "sigmoid"), ("add", "mul", "sub")
# Only an inner trace that is never called has it.
MARK = "erf"
MODES = ("real", "fake", "symbolic")


def generate(rng, depth, kinds):
    steps = []
    for count in range(1, rng.randint(3, 5)):
        kind = rng.choice(("unary", "binary", *(kinds if depth else ())))
        body = generate(rng, depth - 1, kinds) if kind in kinds else None
        choice = rng.choice(
            {"unary": UNARY, "binary": BINARY, "mode": ("function", "dispatch")}.get(kind, MODES)
        )
        steps.append((kind, choice, count - 1, rng.randrange(count), body))
    return steps


def step(side, kind, choice, body, a, b):
    inner = lambda v: run(side, body, v)
    if kind in ("unary", "binary"):
        return getattr(a, choice)(*[b][: kind == "binary"])
    if kind == "mode":
        with side.modes[choice]():
            return inner(a)
    if kind == "grad":
        return side.grad(lambda v: inner(v).sum())(a)
    if kind == "called":
        return side.trace(inner, choice, a)(a)
    side.trace(lambda v: getattr(inner(v), MARK)(), choice, a)
    return a


def run(side, steps, x):
    values = [x]
    for kind, choice, first, second, body in steps:
        values.append(step(side, kind, choice, body, values[first], values[second]))
    return values[-1]


class Ours:
    modes = {"function": isotrace.FunctionMode, "dispatch": isotrace.DispatchMode}  # noqa: RUF012
    grad = staticmethod(isotrace.grad)

    def trace(self, f, mode, x):
        return isotrace.make_fx(f, mode)(x)

    def ops(self, program):
        return [node.target for node in program.nodes if node.op == "call_function"]


class PassFunctions(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


class PassOps(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


class Theirs:
    modes = {"function": PassFunctions, "dispatch": PassOps}  # noqa: RUF012
    grad = staticmethod(torch.func.grad)

    def __init__(self, isolated_by_hand):
        self.isolated_by_hand, self.depth = isolated_by_hand, 0

    def trace(self, f, mode, x):
        if self.depth and self.isolated_by_hand:
            # A graph with the same ops, from a trace that nothing encloses.
            return self.apart(lambda: Theirs(True).trace(f, mode, torch.ones(3)))
        self.depth += 1
        try:
            return make_fx(f, tracing_mode=mode)(x)
        finally:
            self.depth -= 1

    @staticmethod
    def apart(work):
        with contextlib.ExitStack() as stack:
            stack.enter_context(_disable_current_modes())
            stack.enter_context(torch._C.DisableTorchFunction())
            stack.enter_context(torch._functorch.pyfunctorch.temporarily_clear_interpreter_stack())
            stack.enter_context(torch._guards.tracing(None))
            return work()

    def ops(self, module):
        names = (str(node.target).split(".")[1:2] for node in module.graph.nodes)
        return [name[0] for name in names if name]


def compared(ops, steps):
    """Each side writes derivatives its own way, so with those only the nonlinear ops can agree."""
    wanted = (*UNARY, MARK) if "grad" in repr(steps) else (*UNARY, *BINARY, MARK)
    return [op for op in ops if op in wanted]


def outcome(side, steps, mode):
    program = side.trace(lambda x: run(side, steps, x), mode, torch.tensor([0.3, -0.2, 0.5]))
    return compared(side.ops(program), steps), program(torch.tensor([-0.7, 0.1, 0.9])).tolist()


def case(seed):
    rng = random.Random(seed)
    return generate(rng, 3, ("mode", "grad", "called", "dropped")), rng.choice(MODES)


def send_outcome(writer, isolated_by_hand, steps, mode):
    try:
        writer.send(outcome(Theirs(isolated_by_hand), steps, mode))
    except Exception as error:
        writer.send(f"{type(error).__name__}: {error}")


# Children come from a server, since a process that has run a backward pass may not fork. It imports
# this module, and with this trace what PyTorch imports lazily.
CHILDREN = multiprocessing.get_context("forkserver")
CHILDREN.set_forkserver_preload([__name__, "torch._dynamo"])
make_fx(lambda x: x.tanh(), tracing_mode="symbolic")(torch.ones(3))


def their_outcome(*arguments):
    """In a child process, since a failed trace leaves PyTorch's stack of modes broken."""
    reader, writer = CHILDREN.Pipe(duplex=False)
    child = CHILDREN.Process(target=send_outcome, args=(writer, *arguments))
    child.start()
    writer.close()
    result = reader.recv()
    child.join()
    return result


@pytest.mark.parametrize("seed", range(300))
def test_outer_graphs_agree(seed, record_property):
    steps, mode = case(seed)
    ops, result = outcome(Ours(), steps, mode)
    assert MARK not in ops
    ours = (ops, pytest.approx(result, rel=1e-4, abs=1e-6))
    theirs = their_outcome(False, steps, mode)
    verdict = (
        "agrees"
        if theirs == ours
        else theirs
        if isinstance(theirs, str)
        else "marked"
        if MARK in theirs[0]
        else "differs"
    )
    record_property("pytorch", verdict)
    # PyTorch is at fault only if it agrees with us once its inner traces are kept apart.
    assert theirs == ours or their_outcome(True, steps, mode) == ours
