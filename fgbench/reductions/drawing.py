"""A drawing of a graph with few crossings, and with none if the graph is planar.

As many edges as possible are embedded in the plane. Each of the others then takes a shortest
route through the faces, and the points where it crosses become nodes.
"""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from fgbench.errors import TooLarge
from fgbench.model import Structure

MAX_CROSSINGS = 100_000
#: Edges that the planarity tests may look at, beyond a few for each edge of the graph.
_TEST_BUDGET = 150_000

Edge = tuple[int, int]


def factor_graph_edges(structure: Structure) -> list[Edge]:
    """Each from a variable: to the other variable of a pair, or to the node `n + factor`."""
    edges = []
    for factor, scope in enumerate(structure.scopes):
        if len(scope) == 2:
            edges.append((scope[0], scope[1]))
        elif len(scope) > 2:
            edges += [(variable, structure.n_variables + factor) for variable in scope]
    return edges


def _fits_plane(edges: Iterable[Edge]) -> bool:
    """networkx gives an embedding too, but is many times slower to say yes or no."""
    import rustworkx

    graph = rustworkx.PyGraph(multigraph=False)
    graph.extend_from_edge_list(list(edges))
    return rustworkx.is_planar(graph)


def is_planar(structure: Structure) -> bool:
    return _fits_plane(factor_graph_edges(structure))


def _planar_part(edges: tuple[Edge, ...]) -> list[int]:
    """Some edges that are planar and keep each component connected: a forest, then greedily."""
    import networkx

    if _fits_plane(edges):
        return list(range(len(edges)))
    components = networkx.utils.UnionFind()
    kept: list[int] = []
    others: list[int] = []
    for number, (u, v) in enumerate(edges):
        (others if components[u] == components[v] else kept).append(number)
        components.union(u, v)
    budget, place, step = _TEST_BUDGET + 10 * len(edges), 0, 1
    while place < len(others) and budget > 0:
        trial = kept + others[place : place + step]
        budget -= len(trial)
        if _fits_plane(edges[number] for number in trial):
            kept, place, step = trial, place + step, 2 * step
        else:
            place, step = place + (step == 1), max(1, step // 2)
    return kept


class _Plane:
    """An embedding as half-edges: h has the twin `h ^ 1`, and `after[h]` next in its face."""

    def __init__(self, edges: tuple[Edge, ...], kept: list[int]):
        import networkx

        self.tails = [node for number in kept for node in edges[number]]
        #: The edge that each pair of half-edges is a stretch of. The even one points along it.
        self.wires = list(kept)
        halves = {(self.tails[h], self.tails[h ^ 1]): h for h in range(len(self.tails))}
        embedding = networkx.check_planarity(networkx.Graph(list(halves)))[1]
        self.after = [halves[embedding.next_face_half_edge(*ends)] for ends in halves]
        self.before = [0] * len(self.after)
        for half, following in enumerate(self.after):
            self.before[following] = half
        self.leaving = {node: half for half, node in enumerate(self.tails)}
        #: For each crossing: the stretch that leaves it along each of its two edges.
        self.onward: dict[tuple[int, int], int] = {}
        self.first = {number: 2 * pair for pair, number in enumerate(kept)}
        self.crossings = 0

    def route(self, source: int, target: int) -> list[int]:
        """A half-edge from the source, those to cross, and one from the target, face by face."""
        entries: deque[tuple[int, int]] = deque()
        half = self.leaving[source]
        while not entries or half != entries[0][0]:
            entries.append((half, -1))
            half = self.after[half ^ 1]
        #: For each half-edge reached: where its face was entered, and by crossing what.
        reached: dict[int, tuple[int, int]] = {}
        while True:
            entry = entries.popleft()
            half = entry[0]
            while half not in reached:
                reached[half] = entry
                if self.tails[half] == target:
                    path = [half]
                    while reached[path[-1]][1] >= 0:
                        path.append(reached[path[-1]][1])
                    return [reached[path[-1]][0], *reversed(path)]
                if half ^ 1 not in reached:
                    entries.append((half ^ 1, half))
                half = self.after[half]

    def _link(self, *halves: int) -> None:
        for half, following in pairwise(halves):
            self.after[half], self.before[following] = following, half

    def _new_stretch(self, tail: int, head: int, wire: int) -> int:
        self.tails += [tail, head]
        self.after += [0, 0]
        self.before += [0, 0]
        self.wires.append(wire)
        return len(self.tails) - 2

    def _cut(self, half: int) -> tuple[int, int]:
        """Put a crossing on a stretch. Returns the half-edges from it, on this side and beyond."""
        self.crossings += 1
        node, along = -self.crossings, half & ~1
        head, wire = self.tails[along ^ 1], self.wires[along >> 1]
        new = self._new_stretch(node, head, wire)
        self.tails[along ^ 1] = node
        following, preceding = self.after[along], self.before[along ^ 1]
        if following == along ^ 1:  # the head is a leaf
            self._link(along, new, new ^ 1, along ^ 1)
        else:
            self._link(along, new, following)
            self._link(preceding, new ^ 1, along ^ 1)
        self.leaving[head], self.onward[node, wire] = new ^ 1, new
        return (new, along ^ 1) if half == along else (along ^ 1, new)

    def insert(self, wire: int, source: int, target: int) -> None:
        corner, *crossed, last = self.route(source, target)
        for half in [*crossed, None]:
            far, beyond = (last, 0) if half is None else self._cut(half)
            new = self._new_stretch(self.tails[corner], self.tails[far], wire)
            before_corner, before_far = self.before[corner], self.before[far]
            self._link(before_corner, new, far)
            self._link(before_far, new ^ 1, corner)
            if self.first.setdefault(wire, new) != new:
                self.onward[self.tails[corner], wire] = new
            corner = beyond

    def crossings_on(self, wire: int) -> list[int]:
        found, half = [], self.first[wire]
        while (node := self.tails[half ^ 1]) < 0:
            found.append(-node - 1)
            half = self.onward[node, wire]
        return found


@lru_cache(maxsize=4)
def draw(edges: tuple[Edge, ...]) -> list[list[int]]:
    """For each edge of a simple graph: its crossings, numbered from 0, from its first end on."""
    nodes = len({node for edge in edges for node in edge})
    # The crossing lemma gives a floor before any work.
    floor = len(edges) ** 3 / (64 * nodes**2) if len(edges) > 4 * nodes else 0
    if floor <= MAX_CROSSINGS:
        kept = _planar_part(edges)
        if len(kept) == len(edges):
            return [[] for _ in edges]
        plane = _Plane(edges, kept)
        for number in sorted(set(range(len(edges))) - set(kept)):
            if plane.crossings <= MAX_CROSSINGS:
                plane.insert(number, *edges[number])
        if (floor := plane.crossings) <= MAX_CROSSINGS:
            return [plane.crossings_on(number) for number in range(len(edges))]
    raise TooLarge(
        f"the drawing would have at least {floor:,.0f} crossings; the limit is {MAX_CROSSINGS:,}"
    )
