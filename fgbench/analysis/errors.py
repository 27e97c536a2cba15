"""Distances between marginals, and ranks by errors."""

import numpy as np

from fgbench.model import Floats, Status, Structure


def total_variation(
    structure: Structure, marginals: Floats, truth: Floats, variables: int | None = None
) -> tuple[Floats, Floats]:
    """The mean and the maximum of ½ Σ |p − q| over the first `variables`, for each row."""
    if not structure.n_variables:
        return np.zeros(len(marginals)), np.zeros(len(marginals))
    distances = np.add.reduceat(np.abs(marginals - truth), structure.state_start[:-1], axis=1) / 2
    return distances[:, :variables].mean(axis=1), distances[:, :variables].max(axis=1)


def contested(values: Floats, status: np.ndarray) -> np.ndarray:
    """Which models count when the last axis is compared: some have a value, and none is pending."""
    return ~np.isnan(values).all(axis=-1) & (status != Status.pending).all(axis=-1)


def mean_ranks(errors: Floats, tie: float = 1e-8) -> Floats:
    """Along the last axis, from 1. Errors that agree within `tie` share their ranks."""
    ranks = np.full(errors.shape, 0.5)
    for rival in np.moveaxis(errors, -1, 0)[..., None]:
        ranks += ((rival < errors - tie) * 1.0 + (rival <= errors + tie)) / 2
    return ranks
