"""Timing, and a measurement as a row of a Markdown table."""

import math
from collections.abc import Callable, Iterable, Iterator
from statistics import geometric_mean
from typing import NamedTuple

from fgbench import clock

HEADER = "| | fgbench | beside | ratio | target |\n| --- | --- | --- | --- | --- |"


def best_of(action: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time, without compiling. A slow action runs twice, or over 5 s once."""
    times: list[float] = []
    while len(times) <= repeats and sum(times) < (1 if len(times) > 1 else 5):
        start = clock.now()
        action()
        times.append(clock.now() - start)
    return min(times)


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def duration(seconds: float) -> str:
    for unit, size in [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


class Row(NamedTuple):
    what: str
    ours: str
    beside: str
    #: More is better. For times, the peer's over ours.
    ratio: float
    target: float | None
    #: Whether the peer was stopped, so that the true ratio is larger.
    stopped: bool = False
    #: Whether it is one of several that another row sums up.
    detail: bool = False

    @property
    def margin(self) -> float:
        return self.ratio / self.target if self.target else math.inf

    @property
    def line(self) -> str:
        ratio = f"{'over ' * self.stopped}{figure(self.ratio)}×"
        ratio = f"**{ratio}**" if self.margin < 1 else ratio
        target = f"{figure(self.target)}×" if self.target else ""
        return f"| {self.what} | {self.ours} | {self.beside} | {ratio} | {target} |"


def versus(
    what: str, ours: float, peer: str, theirs: float, target: float | None, stopped: bool = False
) -> Row:
    beside = f"{peer}, {'stopped at ' * stopped}{duration(theirs)}"
    return Row(what, duration(ours), beside, theirs / ours, target, stopped)


def under(what: str, value: float, limit: float, unit: str) -> Row:
    return Row(what, f"{figure(value)}{unit}", f"a limit of {limit:g}{unit}", limit / value, 1)


def folded(what: str, peer: str, cases: Iterable[Row]) -> Iterator[Row]:
    """Each case as a detail, and then one row with their mean and the worst of them."""
    seen = []
    for case in cases:
        seen.append(case)
        yield case._replace(what=f"{what}: {case.what}", detail=True)
    worst, mean = min(seen, key=lambda row: row.margin), geometric_mean(r.ratio for r in seen)
    mean_text = f"{'over ' * any(row.stopped for row in seen)}{figure(mean)}×"
    yield worst._replace(
        what=f"{what}, {len(seen)} inputs",
        ours=f"{mean_text} in the mean",
        beside=f"{peer}; at worst, {worst.what}",
    )
