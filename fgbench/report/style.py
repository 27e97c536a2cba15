"""How figures look, and how they are saved."""

import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from fgbench.errors import InputError
from fgbench.formats.text import replacing

#: Okabe and Ito's colours, which colour-blind readers can tell apart, without their yellow.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#000000",
)
#: No two built-in algorithms share both colour and marker.
_LOOKS = {
    "exact": (BLACK, "o"),
    "bp": (BLUE, "o"),
    "mean-field": (ORANGE, "s"),
    "trw": (GREEN, "v"),
    "hak": (SKY, "D"),
    "gbp": (GREEN, "^"),
    "lcbp": (PURPLE, "P"),
    "gibbs": (RED, "X"),
    "wmb": (PURPLE, "v"),
    "ais": (RED, "o"),
    "tree-ep": (BLACK, "^"),
    "loop-series": (BLUE, "D"),
}
_SPARE_COLOURS, _SPARE_MARKERS = (RED, PURPLE, GREEN, SKY, ORANGE, BLACK, BLUE), "<>ph*"
_DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)), (0, (1, 3)))


def looks(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """An algorithm's colour and marker follow from its name; its variants differ in dashes."""
    result: dict[str, dict[str, Any]] = {}
    for label in labels:
        stem = label.partition("[")[0]
        number = zlib.crc32(stem.encode())
        colour, marker = _LOOKS.get(stem, (_SPARE_COLOURS[number % 7], _SPARE_MARKERS[number % 5]))
        alike = sum(look["color"] == colour for look in result.values())
        result[label] = {
            "color": colour,
            "marker": marker,
            "linestyle": _DASHES[alike % len(_DASHES)],
        }
    return result


def styled() -> AbstractContextManager[None]:
    settings: Any = {
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.color": "#e6e6e6",
        "axes.axisbelow": True,
        "lines.linewidth": 1.3,
        "lines.markersize": 4,
        "legend.frameon": False,
        "savefig.dpi": 200,
        "pdf.fonttype": 42,
        "svg.hashsalt": "fgbench",
    }
    return matplotlib.rc_context(settings)


def literal(text: object) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def save(figure: Figure, path: str | Path) -> None:
    path = Path(path)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a figure's name must end in .png, .svg or .pdf")
    with styled(), replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())
