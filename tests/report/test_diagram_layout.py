"""Any flow can be drawn, cycles and loops included."""

from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from navigator.report.document.model import Arrow, Diagram
from navigator.report.rendering.diagram_layout import DiagramLayout


def edges(node):
    half_width, half_height = node.own_width / 2, node.own_height / 2
    return node.x - half_width, node.y - half_height, node.x + half_width, node.y + half_height


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=14))
def test_nothing_overlaps_and_each_head_touches_its_target(pairs):
    used = sorted({end for pair in pairs for end in pair})
    arrows = [Arrow(*map(used.index, pair), ["related ×1,000", "p50 1 ms"], False, False) for pair in pairs]
    layout = DiagramLayout(Diagram(["name" * end**2 for end in used], arrows, None, ""))
    assert len(layout.lines) == len(arrows)
    places = [edges(node) for node in (*layout.boxes, *(line.label for line in layout.lines))]
    for left, top, right, bottom in places:
        assert 0 <= left < right <= layout.width
        assert 0 <= top < bottom <= layout.height
    for one, other in combinations(places, 2):
        assert one[2] <= other[0] or other[2] <= one[0] or one[3] <= other[1] or other[3] <= one[1]
    for line in layout.lines:
        x, y = map(float, line.head.split()[0].split(","))
        left, top, right, bottom = edges(layout.boxes[line.arrow.target])
        assert left - 0.1 <= x <= right + 0.1
        assert top - 0.1 <= y <= bottom + 0.1
