"""A picture of a small model, alone or beside its reduction."""

from pathlib import Path

import networkx
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fgbench.errors import TooLarge
from fgbench.model import Model
from fgbench.reductions import reduce
from fgbench.reductions.drawing import factor_graph_edges
from fgbench.report.style import BLACK, ORANGE, SKY, literal, save, styled

MAX_NODES = 500


def _crossings(graph: networkx.Graph, places: dict) -> int:
    def side(a: int, b: int, c: int) -> float:
        (x, y), (u, v) = places[b] - places[a], places[c] - places[a]
        return x * v - y * u

    edges = list(graph.edges)
    return sum(
        side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0
        for k, (a, b) in enumerate(edges)
        for c, d in edges[:k]
    )


def _draw(axes: Axes, model: Model, original: set[int], title: str) -> None:
    """A pair's factor is a line, and a larger one a square; those on one variable are left out."""
    structure, n = model.structure, model.structure.n_variables
    if n + (structure.arities > 2).sum() > MAX_NODES or structure.n_factors > 10 * MAX_NODES:
        raise TooLarge(
            f"{title} has {n:,} variables and {structure.n_factors:,} factors, too many to draw"
        )
    graph = networkx.Graph(factor_graph_edges(structure))
    graph.add_nodes_from(range(n))
    connected = n > 1 and networkx.is_connected(graph)
    places = (
        networkx.kamada_kawai_layout(graph) if connected else networkx.spring_layout(graph, seed=0)
    )
    if networkx.is_planar(graph) and _crossings(graph, places):
        places = networkx.planar_layout(graph)

    size = min(260, 9000 / max(len(graph), 1))
    colours = [
        "#bbbbbb" if i in model.evidence else SKY if i in original else ORANGE for i in range(n)
    ]
    networkx.draw_networkx_edges(graph, places, ax=axes, width=0.7)
    networkx.draw_networkx_nodes(
        graph, places, list(range(n)), size, colours, edgecolors=BLACK, linewidths=0.5, ax=axes
    )
    networkx.draw_networkx_nodes(
        graph, places, [i for i in graph if i >= n], size / 4, BLACK, "s", ax=axes
    )
    if len(graph) <= 60:
        names = {i: literal(name) for i, name in enumerate(model.labels or range(n))}
        networkx.draw_networkx_labels(graph, places, names, font_size=7, ax=axes)
    axes.set_title(f"{literal(title)}: {n} variables, {structure.n_factors} factors")
    axes.set_axis_off()


def draw(
    model: Model, output: str | Path | None = None, reduction: str | None = None, **options: object
) -> Figure:
    """Blue variables stand for the model's own, orange ones were added, grey ones are observed."""
    pictures = [(model, set(range(len(model.cardinalities))), "the model")]
    if reduction:
        reduced = reduce(model, reduction, **options)
        images = (
            reduced.map({i: x}) or {} for i, k in enumerate(model.cardinalities) for x in range(k)
        )
        pictures.append((reduced.model, set().union(*images), reduction))
    with styled():
        figure = Figure((4.6 * len(pictures), 4.4), layout="constrained")
        for axes, picture in zip(
            figure.subplots(1, len(pictures), squeeze=False).flat, pictures, strict=True
        ):
            _draw(axes, *picture)
    if output:
        save(figure, output)
    return figure
