"""Distances between marginals."""

import numpy as np

from fgbench.model import Floats, Structure


def total_variation(
    structure: Structure, marginals: Floats, truth: Floats
) -> tuple[Floats, Floats]:
    """The mean and the maximum over variables of ½ Σ |p − q|, for each row. NaN stays NaN."""
    if not structure.n_variables:
        return np.zeros(len(marginals)), np.zeros(len(marginals))
    distances = np.add.reduceat(np.abs(marginals - truth), structure.state_start[:-1], axis=1) / 2
    return distances.mean(axis=1), distances.max(axis=1)
