import itertools
import subprocess
import sys
import threading
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import isotrace as it

X = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)
MODES = ("real", "fake", "symbolic")


def targets(program):
    return [node.target for node in program.nodes if node.op == "call_function"]


class Log(it.FunctionMode):
    def __init__(self):
        self.names = []

    def handle(self, call):
        self.names.append(call.name)
        return call.dispatch()


def test_the_nested_trace_example_prints_what_the_cpp_one_does():
    ours = subprocess.check_output([sys.executable, "examples/nested_trace.py"], text=True)
    assert ours == subprocess.check_output("examples/nested_trace", text=True)
    assert len(ours.splitlines()) == 2 + 6


@pytest.mark.parametrize(("outer", "inner"), itertools.product(MODES, MODES))
def test_an_inner_trace_leaves_no_mark(outer, inner):
    def f(x, nest):
        y = x.sin()
        if nest:
            it.make_fx(lambda z: (z * y).sum() + it.randn(3) if z.shape[0] > 1 else z, inner)(x)
        return y + 1

    plain, nested = (it.make_fx(lambda x, n=n: f(x, n), outer)(X) for n in (False, True))
    assert nested.text() == plain.text()


def test_calling_is_recorded_and_reaches_every_tape():
    cube = it.make_fx(lambda x: x * x * x, "symbolic")(it.tensor(1.0))
    for f in (cube, it.compile(cube), it.jit(lambda x: x * x * x)):
        assert targets(it.make_fx(f)(it.tensor(2.0))) == ["mul", "mul"]
        assert it.grad(it.grad(f))(2.0).item() == 12


def test_a_trace_keeps_the_values_that_arrays_had():
    weight = X.copy()
    run = it.compile(it.make_fx(lambda x: x + 1)(X))
    program = it.make_fx(lambda x: x * weight + run(weight))(X)
    weight[...] = 0
    assert_allclose(program(X), X * X + X + 1, rtol=1e-6)


def test_symbolic_sizes_and_guards():
    def f(x, *, scale):
        return x.reshape(x.shape[0] * 3) * scale if x.shape[0] > 1 else x

    program = it.make_fx(f, dims={"x": ["batch", None]})(X, scale=2)
    assert program.guards == ["batch >= 2"]
    assert program(x=np.ones((5, 3), np.float32)).tolist() == [2] * 15
    with pytest.raises(it.Error, match="batch >= 2"):
        program(X[:1])
    with pytest.raises(TypeError, match="takes 2 where it was given 3"):
        program(X, scale=3)


def test_a_traced_value_cannot_be_read():
    with pytest.raises(it.Error, match="belongs to a trace"):
        it.make_fx(lambda x: x if x.sum() > 0 else -x)(X)


def test_transforms():
    def loss(params, x):
        return (x @ params["w"]).tanh().sum()

    w = np.float32([1, 2, 3])
    each = it.vmap(it.grad(loss), in_dims=(None, 0))({"w": w}, X)["w"]
    assert_allclose(each, X * (1 - np.tanh(X @ w) ** 2)[:, None], rtol=1e-3)
    (da, db), aux = it.grad(lambda a, b: (a * b, a + b), (0, 1), has_aux=True)(2.0, 3.0)
    assert [da.item(), db.item(), aux.item()] == [3, 2, 5]
    assert_allclose(it.jvp(it.sin, [X], [np.ones_like(X)])[1], np.cos(X), rtol=1e-6)
    assert_allclose(it.vjp(it.sin, X)[1](np.ones_like(X))[0], np.cos(X), rtol=1e-6)


def test_control_flow():
    def f(x):
        x = it.cond(x.sum() > 0, lambda v: v * 2, lambda v: -v, x)
        x = it.while_loop(lambda v: v.sum() < 20, lambda v: v * 2, x)
        return it.scan(lambda total, row: (total + row, total), it.zeros(()), x)

    run = it.jit(f)
    assert [part.tolist() for part in run(np.float32([1, 2]))] == [24, [0, 8]]
    assert [part.tolist() for part in run(np.float32([-10, -30]))] == [40, [0, 10]]
    assert len(run.reasons()) == 1


def test_jit_tells_keywords_from_a_dict():
    run = it.jit(lambda *args, **kwargs: (len(args), len(kwargs)))
    assert [run(X, y=X), run(X, {"y": X})] == [(1, 1), (2, 0)]


def test_modes_observe_and_rewrite():
    class NoExp(it.DispatchMode):
        def handle(self, call):
            return it.sin(*call.inputs) if call.name == "exp" else call.dispatch()

    with Log() as log, NoExp():
        program = it.make_fx(lambda x: x.softmax(-1))(X)
    assert log.names == ["softmax"]
    assert "sin" in targets(program) and "exp" not in targets(program)


def test_a_call_shows_its_attributes():
    class Seen(it.FunctionMode):
        def handle(self, call):
            self.attrs = call.attrs
            return call.dispatch(call.inputs[0] * 2)

    with Seen() as seen:
        assert it.sum([[1, 2]], 1).tolist() == [6]
    assert seen.attrs == {"dim": (1,), "keepdim": False}


def test_a_mode_belongs_to_its_thread():
    with Log() as log:
        thread = threading.Thread(target=lambda: it.sin(X))
        thread.start()
        thread.join()
    assert log.names == []


@pytest.mark.parametrize(
    "through",
    [it.make_fx, it.jit, it.grad, it.vmap, lambda f: lambda x: it.cond(x.sum() > 0, f, f, x)],
)
def test_an_exception_passes_through_as_it_is(through):
    def f(x):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        through(f)(it.tensor(X))
    assert targets(it.make_fx(it.sin)(X)) == ["sin"]


def test_misplaced_scopes_cannot_corrupt_the_stack():
    left_open = Log()
    it.make_fx(lambda x: left_open.__enter__() and x)(X)
    with pytest.raises(it.Error, match="must end"):
        left_open.__exit__()
    with Log() as outer, pytest.raises(it.Error, match="must end"):
        it.make_fx(lambda x: outer.__exit__())(X)
    it.sin(X)
    assert left_open.names == outer.names == []


def test_a_handler_must_return():
    class Forgetful(it.FunctionMode):
        def handle(self, call):
            call.dispatch()

    with Forgetful(), pytest.raises(TypeError, match="must return"):
        it.sin(X)


def test_the_drawing_is_svg_with_a_row_for_each_step():
    program = it.make_fx(lambda tree: tree["<b>&"].sin() * X)({"<b>&": X})
    texts = ElementTree.fromstring(program._repr_svg_()).iterfind("{*}text")
    assert [text.text.split()[0] for text in texts][1:] == ["sin", "mul", "output(mul)"]
