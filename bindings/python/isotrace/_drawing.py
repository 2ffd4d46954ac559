"""How a notebook shows a graph: a step in each row, and each value in a lane until its last use."""

from collections.abc import Sequence
from html import escape

from isotrace._core import Executable, Program
from isotrace._interop import Node

# A browser is slow on more, and `print` has them all.
MOST_ROWS = 1000
ROW, LANE, LETTER = 22, 14, 7.3
COLOURS = {"placeholder": "#2f7ed8", "call_function": "#d98200", "output": "#2e9e4f"}


def draw(nodes: Sequence[Node]) -> str:
    """SVG. A weight has no row, and is only named by the calls that use it."""
    steps = [node for node in nodes if node.op != "get_attr"]
    shown = steps[:MOST_ROWS]
    last_use = {name: row for row, node in enumerate(steps) for name in node.inputs}
    busy_until: list[int] = []
    places: dict[str, tuple[int, int]] = {}
    edges, dots, labels = [], [], []
    for row, node in enumerate(shown):
        lane = next((i for i, end in enumerate(busy_until) if end <= row), len(busy_until))
        busy_until[lane : lane + 1] = [last_use.get(node.name, row)]
        x, y = places[node.name] = LANE * (lane + 1), ROW * (row + 1)
        for from_x, from_y in (places[name] for name in node.inputs if name in places):
            edges.append(f"M{from_x} {from_y}V{y - ROW}C{from_x} {y - 6} {x} {y - 16} {x} {y}")
        dots.append(f'<circle cx="{x}" cy="{y}" r="4.5" fill="{COLOURS[node.op]}"/>')
        call = f" = {node.target}" if node.op == "call_function" else ""
        operands = "" if node.op == "placeholder" else f"({', '.join(node.inputs)})"
        labels.append(f"{node.name}{call}{operands}"[:120] + (node.type and f" : {node.type}"))
    if len(steps) > len(shown):
        labels.append(f"and {len(steps) - len(shown)} more steps, which print() shows")
    left = LANE * (len(busy_until) + 1)
    texts = (
        f'<text x="{left}" y="{ROW * (row + 1) + 4}">{escape(label)}</text>'
        for row, label in enumerate(labels)
    )
    width, height = left + round(LETTER * max(map(len, labels))) + LANE, ROW * (len(labels) + 1)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="monospace" font-size="12"><rect width="100%" height="100%" fill="white"/>'
        f'<path d="{"".join(edges)}" fill="none" stroke="#999"/>{"".join([*dots, *texts])}</svg>'
    )


Program._repr_svg_ = lambda self: draw(self.nodes)  # type: ignore[attr-defined]
Executable._repr_svg_ = lambda self: draw(self.program.nodes)  # type: ignore[attr-defined]
