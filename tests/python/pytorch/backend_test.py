import copy
import gc
import logging
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import isotrace
from isotrace._torch import part


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "isotrace cannot")
        yield


@pytest.fixture
def packings(monkeypatch):
    """Grows by one each time that weights are packed."""
    made, make = [], part._Packed
    monkeypatch.setattr(part, "_Packed", lambda *a, **k: made.append(1) or make(*a, **k))
    return made


def compiled(f, **options):
    return torch.compile(f, backend="isotrace", fullgraph=True, **options)


def cnn():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(72, 5),
    )


def test_the_back_end_needs_no_import():
    code = "import torch; print(torch.compile(lambda x: x * 2, backend='isotrace')(torch.ones(1)))"
    assert "2." in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("dynamic", [None, True])
@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_sizes_vary(dynamic, context):
    model = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    fast = compiled(model, dynamic=dynamic)
    for shape in [(2, 5, 16), (3, 7, 16), (1, 1, 16), (4, 70, 16)]:
        x = torch.randn(shape)
        with context():
            assert_close(fast(x), model(x))


def test_sizes_that_our_ops_branch_on():
    def f(x, n):
        return nn.functional.adaptive_avg_pool1d(x, 4).sum() + x[:, n:].sum(), x.shape[1] // 2 + n

    fast = compiled(f, dynamic=True)
    for length, n in [(8, 2), (9, 3), (3, 2), (12, 20)]:
        x = torch.randn(2, length)
        assert_close(fast(x, n), f(x, n))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_training_follows_eager(layout):
    eager = cnn().to(memory_format=layout)
    ours = copy.deepcopy(eager)
    for call, model in ((eager, eager), (compiled(ours), ours)):
        torch.manual_seed(1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for batch in (4, 4, 6, 3):
            x = torch.randn(batch, 3, 8, 8).to(memory_format=layout)
            optimizer.zero_grad()
            nn.functional.cross_entropy(call(x), torch.arange(batch) % 5).backward()
            optimizer.step()
    assert_close(ours.state_dict(), eager.state_dict(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("options", [{"is_causal": True}, {"attn_mask": torch.rand(5, 5) > 0.6}])
def test_gradients_of_grouped_attention(options):
    def f(q, k, v):
        return nn.functional.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)

    inputs = [torch.randn(2, heads, 5, 8, requires_grad=True) for heads in (4, 2, 2)]
    assert_close(*(torch.autograd.grad(g(*inputs).sin().sum(), inputs) for g in (compiled(f), f)))


@pytest.mark.parametrize(
    "change",
    [
        lambda w: w[1].zero_(),
        lambda w: w.data.mul_(2),
        lambda w: w.detach().numpy().fill(3),
        lambda w: setattr(w, "data", torch.ones_like(w)),
    ],
)
def test_weights_are_packed_once_and_again_when_they_change(change, packings):
    model, x = nn.Linear(64, 64), torch.randn(3, 64)
    fast = compiled(model)
    with torch.no_grad():
        for expected in (1, 2):
            for _ in range(4):
                assert_close(fast(x), model(x))
            assert len(packings) == expected
            change(model.weight)


def test_weights_that_always_change_are_not_packed_each_time(packings):
    model, x = nn.Linear(8, 8), torch.randn(3, 8)
    fast = compiled(model)
    with torch.no_grad():
        for _ in range(5):
            assert_close(fast(x), model(x))
            model.weight.add_(1)
    assert len(packings) == 1


def test_modules_that_share_a_graph_keep_their_own_weights(packings):
    models, x = [nn.Sequential(nn.Linear(8, 8)) for _ in range(3)], torch.randn(3, 8)
    fast = compiled(lambda model, x: model(x))
    with torch.no_grad():
        assert_close([fast(m, x) for m in models * 2], [m(x) for m in models * 2])
    assert len(packings) == 3
    count = lambda: sum(type(each).__name__ == "_Packed" for each in gc.get_objects())
    gc.collect()
    before = count()
    models.pop()
    gc.collect()
    assert count() == before - 1


def test_mutation_aliasing_and_strides_are_eagers():
    def f(x, y):
        x.mul_(2)
        x[0] += y
        z = x.t().sin()
        return x[1], z, z[0], y.clone(), y.expand(2, 3)

    x, y = torch.randn(4, 3), torch.randn(3)
    runs = []
    for g in (f, compiled(f)):
        inputs = x.clone(), y.clone()
        results = g(*inputs)
        for result in results[:-1]:
            result.add_(1)
        runs.append((inputs, results))
    assert_close(*runs, check_stride=True)


@torch.library.custom_op("tests::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


twice.register_fake(torch.empty_like)


def test_an_unknown_op_runs_in_pytorch_with_one_warning(caplog):
    def f(x):
        y = x.flatten().sin()
        return twice(twice(y) @ y * x) + twice(x).cos()

    fast = compiled(f, dynamic=True)
    with warnings.catch_warnings(record=True) as seen, caplog.at_level(logging.INFO, "isotrace"):
        warnings.simplefilter("always")
        for x in (torch.randn(2, 3), torch.randn(4, 5), torch.randn(3)):
            assert_close(fast(x), f(x))
    (warning,) = [str(w.message) for w in seen if "isotrace" in str(w.message)]
    assert "tests.twice" in warning
    assert caplog.records[-1].in_pytorch == ["tests.twice.default"] * 3


def test_control_flow_and_sizes_from_data():
    def f(x):
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return y[y > 0.1] * torch.tensor(2.0)

    fast = compiled(f)
    for x in (torch.rand(6), -torch.rand(6)):
        assert_close(fast(x), f(x))


def test_random_numbers_follow_pytorchs_seed():
    fast, x = (
        compiled(lambda x: nn.functional.dropout(x, 0.5)),
        torch.ones(1000, requires_grad=True),
    )
    draws = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        draws.append(fast(x))
    assert torch.equal(draws[0], draws[1]) and not torch.equal(draws[0], draws[2])
    assert_close(torch.autograd.grad(draws[0].sum(), x)[0], draws[0])


def test_pytorch_keeps_its_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    x = torch.randn(700, 700)
    assert_close(compiled(lambda x: x @ x)(x + 0), x @ x, atol=1e-3, rtol=1e-4)
    assert torch.get_num_threads() == 3
    torch.set_num_threads(before)


def test_a_trace_of_ours_is_not_marked_by_a_compiled_call():
    fast = compiled(lambda x: x * 2)
    program = isotrace.make_fx(lambda x: x + fast(torch.ones(2)))(torch.ones(2))
    assert [node.target for node in program.nodes if node.op == "call_function"] == ["add"]


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3).to(torch.bfloat16)

    def forward(self, Pair, *, flip=False, negate=True):
        y = self.linear(Pair["a"]) + Pair["b"][0]
        return [{"y": -y if negate else y}, (y.flip(0) if flip else y).max(1), None]


def test_an_export_keeps_its_nesting_and_keywords():
    model = Nested()
    pair = {"a": torch.ones(2, 3, dtype=torch.bfloat16), "b": [torch.arange(3.0)]}
    run = isotrace.compile(torch.export.export(model, (pair,), {"negate": False, "flip": True}))
    expected = model(pair, flip=True, negate=False)
    result = run(flip=True, Pair=dict(reversed(pair.items())), negate=False)
    assert_close(result, expected, atol=2e-2, rtol=0)
    assert [type(each) for each in (result, *result)] == [
        type(each) for each in (expected, *expected)
    ]
    with pytest.raises(TypeError):
        run(pair, flip=False, negate=True)


def test_marked_views_are_resolved():
    z = torch.randn(3, dtype=torch.complex64)
    double = isotrace.jit(lambda x: x * 2)
    for x in (z.conj(), z.conj().imag, torch.ones(2, requires_grad=True)):
        assert_close(double(x), x * 2)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_of_the_manual_run(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[3] / page).read_text()
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
